// Describes the plugins that this process can find.
#include <algorithm>
#include <filesystem>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/plugin/plugin_device.h"
#include "core/reference/reference.h"
#include "core/selection/device_probe.h"
#include "tenon/description.h"

namespace tenon {
namespace {

const char* GetDeviceKindName(int32_t kind) {
  switch (kind) {
    case TENON_DEVICE_CPU: return "cpu";
    case TENON_DEVICE_GPU: return "gpu";
    case TENON_DEVICE_SIMULATED: return "simulated";
    default: return "npu";
  }
}

// No plugin is loaded into this process, so a broken one is only a row with an error.
Status Describe(PluginInfo& info) {
  TENON_ASSIGN(const PluginDescription plugin, ProbeDevices(info.path, Options().isolation_deadline));
  info.name = plugin.name;
  info.version = plugin.version;
  for (uint32_t index = 0; index < plugin.devices.size(); ++index) {
    const auto& [device, capabilities, error] = plugin.devices[index];
    if (!error.empty()) {
      info.error = EscapeText(error);
      continue;
    }
    info.devices.push_back({FormatAcceleratorName(plugin.name, index), device.name, device.driver,
                            GetDeviceKindName(device.kind), (device.flags & TENON_DEVICE_FIXED_SHAPES) != 0,
                            capabilities.extensions});
  }
  return {};
}

}  // namespace

std::vector<PluginInfo> ListPlugins() {
  const std::string reference(kReferenceName);
  std::vector<PluginInfo> plugins = {
      {.name = reference, .version = TENON_VERSION, .devices = {{reference, "reference kernels", "built in", "cpu"}}}};
  for (const std::string& file : ListPluginFiles()) {
    PluginInfo& info = plugins.emplace_back(PluginInfo{.name = std::filesystem::path(file).filename(), .path = file});
    if (const Status described = Describe(info); !described.ok()) info.error = described.error().message;
  }
  return plugins;
}

}  // namespace tenon
