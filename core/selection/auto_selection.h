// The devices that `auto` uses, and their order.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "core/selection/selection.h"

namespace tenon {

// Omits `reference`, and accelerators for which `is_listed` is true. A plugin's error is only reported as a note,
// unless the plugin rejects the app's options.
Result<std::vector<Candidate>> SelectAutoCandidates(const Options& options, OpTable& operators,
                                                    const std::function<bool(std::string_view)>& is_listed);

}  // namespace tenon
