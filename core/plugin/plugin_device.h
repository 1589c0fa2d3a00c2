// One open device of a plugin, with the extensions that it has.
#pragma once

#include <memory>
#include <string>

#include "core/plugin/extensions.h"
#include "core/plugin/host.h"
#include "core/plugin/plugin_library.h"
#include "tenon/options.h"

namespace tenon {

class PluginDevice : public Extensions {
 public:
  // Takes the precision, the threads and this plugin's own options from `options`. `flags` are TenonDeviceConfig's.
  static Result<std::shared_ptr<const PluginDevice>> Open(const PluginLibrary& library, uint32_t index,
                                                          const Options& options, uint64_t flags = 0);
  PluginDevice(const PluginLibrary& library, uint32_t index, DeviceInfo info, int threads);
  PluginDevice(const PluginDevice&) = delete;
  PluginDevice& operator=(const PluginDevice&) = delete;
  ~PluginDevice();

  const PluginLibrary& library;
  const TenonPlugin& table;
  const uint32_t index;
  const std::string name;  // "opencl", or "opencl:1".
  const DeviceInfo info;
  const AbiThreads threads;
  TenonDevice* handle = nullptr;

 private:
  bool is_open_ = false;  // A plugin's handle may be null.
};

// Returns whether the option's value is an address in the app, such as that of its OpenCL context.
inline bool IsHandleOption(std::string_view key) { return key.ends_with("_handle"); }

// "opencl" for a plugin's first device, and "opencl:1" for its second.
std::string FormatAcceleratorName(std::string_view plugin, uint32_t device);

// With `open_devices`, also opens each device to read its capabilities.
Result<PluginDescription> DescribePlugin(const PluginLibrary& library, bool open_devices);

}  // namespace tenon
