// Describes a plugin and its devices, as values that can be sent between processes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/plugin_extensions.h"
#include "tenon/result.h"

namespace tenon {

struct DeviceInfo {
  std::string name;
  std::string driver;
  int32_t kind = TENON_DEVICE_CPU;
  uint32_t flags = 0;

  bool operator==(const DeviceInfo&) const = default;
};

// Available only from an open device.
struct DeviceCapabilities {
  std::vector<std::string> extensions;
  std::optional<TenonCostExtension> cost;
  std::vector<std::string> operators;  // The custom operators that it has shape rules for.
};

struct DeviceDescription {
  DeviceInfo info;
  DeviceCapabilities capabilities;  // These two are empty unless the device was opened.
  std::string error;                // Why opening it failed.
};

struct PluginDescription {
  bool loads_drivers() const { return (flags & TENON_PLUGIN_LOADS_DRIVERS) != 0; }

  std::string name;
  std::string version;
  uint64_t flags = 0;
  std::vector<DeviceDescription> devices;
};

Status CheckPluginName(std::string_view name);

}  // namespace tenon
