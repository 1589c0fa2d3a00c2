// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include <map>

#include "tenon/result.h"
#include "tools/cli/files/array.h"

namespace tenon::cli {

// By name. A member that cannot be read, such as a list of labels, is an error only if it is used.
Result<std::map<std::string, Result<Array>>> ReadNpz(const std::string& path);

}  // namespace tenon::cli
