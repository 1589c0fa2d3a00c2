// The child process in which the plugin runs.
#pragma once

#include <span>

#include "tools/conform/checks/check.h"
#include "tools/conform/conform.h"

namespace tenon::conform {

// Runs the checks from SharedProgressState::check_index onward, except those marked as skipped. It is noexcept so that
// a plugin's exception cannot unwind into the supervisor's stack frames, which fork copied.
[[noreturn]] void RunWorker(const Settings& settings, std::span<const Check* const> checks) noexcept;

}  // namespace tenon::conform
