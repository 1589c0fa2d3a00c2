// A proxy for a plugin that runs in child processes and is never loaded into this one.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "core/backend/plugin_description.h"

namespace tenon::isolation {

// The timeout of a device probe or a trial load, for an app that has not set `isolate`.
inline constexpr std::chrono::seconds kProbeTimeout(15);

// The option that passes the timeout to the proxy's `open_device`, in milliseconds. The real plugin does not see it.
inline constexpr const char* kTimeoutOption = "tenon.isolation_timeout";

// A file that is not a plugin is kInvalidInput; a plugin that crashes, hangs or cannot list its devices is kDeviceLost.
Result<PluginDescription> DescribeInChild(const std::string& file, bool open_devices,
                                          std::chrono::milliseconds timeout);

// Valid for the life of the process. Each device that it opens has a child process of its own.
Result<TenonPlugin> MakeProxy(const std::string& file, std::chrono::milliseconds timeout);

// `device` is one that a proxy opened. Returns why its child process is unusable, or nullopt if it is usable.
std::optional<std::string> FindLossCause(TenonDevice* device);

}  // namespace tenon::isolation
