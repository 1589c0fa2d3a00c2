// Writing a run's outputs to files.
#pragma once

#include <span>

#include "tenon/session.h"

namespace tenon::cli {

// Writes each output to a file of its own, as .npy, or as .raw with a .json description if NumPy lacks the type.
// Returns their paths. Nothing is written if that would replace one of `input_paths`, or a file that is not an earlier
// output.
Result<std::vector<std::string>> WriteOutputs(Session& session, const std::string& directory,
                                              std::span<const std::string> input_paths);

}  // namespace tenon::cli
