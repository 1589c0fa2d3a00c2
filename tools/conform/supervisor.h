// Runs checks in a child process, and starts another whenever that one crashes or hangs.
#pragma once

#include <span>

#include "tools/conform/checks/check.h"
#include "tools/conform/conform.h"

namespace tenon::conform {

Result<Report> Supervise(const Settings& settings, std::span<const Check* const> checks,
                         const std::function<void(const Report&, size_t)>& on_progress);

}  // namespace tenon::conform
