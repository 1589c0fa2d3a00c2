// Probes a plugin's devices without loading their drivers into this process.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "core/backend/plugin_description.h"

namespace tenon {

// Opens each device in a child process. The result is cached if the plugin loads drivers.
Result<PluginDescription> ProbeDevices(const std::string& file, std::chrono::milliseconds timeout);
// Avoids waiting again in this process for a driver that hangs. The next process tries again.
void CacheProbeFailure(const std::string& file, const Error& failure);

// The last result of ProbeDevices in any of this user's processes, unless the plugin or its environment has changed.
std::optional<Result<PluginDescription>> FindCachedProbe(const std::string& file);

}  // namespace tenon
