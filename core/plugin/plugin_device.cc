#include "core/plugin/plugin_device.h"

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/isolation/proxy.h"

namespace tenon {

Result<std::shared_ptr<const PluginDevice>> PluginDevice::Open(const PluginLibrary& library, uint32_t index,
                                                               const Options& options, uint64_t flags) {
  TENON_ASSIGN(const std::vector<DeviceInfo> devices, library.ListDevices());
  if (index >= devices.size()) {
    return MakeError(ErrorCode::kNotFound, "there is no device '{}': the plugin finds {}. `tenon plugins` lists them.",
                     FormatAcceleratorName(library.table.name, index), devices.size());
  }
  auto device = std::make_shared<PluginDevice>(library, index, devices[index], options.threads);
  std::vector<const char*> keys;
  std::vector<const char*> values;
  if (const auto own = options.plugin_options.find(library.table.name); own != options.plugin_options.end()) {
    for (const auto& [key, value] : own->second) {
      if (library.is_isolated && IsHandleOption(key)) {
        return MakeInvalidInputError(
            "the option {} of '{}' is an address in the app, which an isolated plugin cannot reach. Leave it out, or "
            "unset `isolate`.",
            QuoteText(key), device->name);
      }
      keys.push_back(key.c_str());
      values.push_back(value.c_str());
    }
  }
  const std::string timeout_ms = std::to_string(options.isolation_deadline.count());
  if (library.is_isolated) {
    keys.push_back(isolation::kTimeoutOption);
    values.push_back(timeout_ms.c_str());
  }
  const TenonDeviceConfig config = {sizeof config,
                                    &device->threads,
                                    keys.data(),
                                    values.data(),
                                    static_cast<uint32_t>(keys.size()),
                                    static_cast<int32_t>(options.precision),
                                    flags};
  const Status opened = CallPlugin(library.table.open_device, index, &config, &device->handle);
  if (!opened.ok()) return AddErrorContext(fmt::format("cannot open '{}'", device->name), opened.error());
  device->is_open_ = true;
  device->FindExtensions(library.table, device->handle);
  return device;
}

PluginDevice::PluginDevice(const PluginLibrary& library, uint32_t index, DeviceInfo info, int threads)
    : library(library),
      table(library.table),
      index(index),
      name(FormatAcceleratorName(table.name, index)),
      info(std::move(info)),
      threads(ThreadPool::GetShared(threads)) {}

PluginDevice::~PluginDevice() {
  if (is_open_) InvokePlugin(table.close_device, handle);
}

std::string FormatAcceleratorName(std::string_view plugin, uint32_t device) {
  return device == 0 ? std::string(plugin) : fmt::format("{}:{}", plugin, device);
}

Result<PluginDescription> DescribePlugin(const PluginLibrary& library, bool open_devices) {
  PluginDescription plugin = {library.table.name, library.table.version, library.table.flags};
  TENON_ASSIGN(const std::vector<DeviceInfo> devices, library.ListDevices());
  for (uint32_t index = 0; index < devices.size(); ++index) {
    DeviceDescription& described = plugin.devices.emplace_back(DeviceDescription{devices[index]});
    if (!open_devices) continue;
    if (const auto device = PluginDevice::Open(library, index, {}); device.ok()) {
      described.capabilities = (*device)->GetCapabilities();
    } else {
      described.error = device.error().message;
    }
  }
  return plugin;
}

}  // namespace tenon
