// Opens a plugin's device as an Accelerator, in the app or isolated.
#pragma once

#include <memory>

#include "core/plugin/plugin_accelerator.h"

namespace tenon {

struct OpenedAccelerator {
  std::shared_ptr<Accelerator> accelerator;
  DeviceCapabilities capabilities;
  DeviceGetter get_device;
};

// `config_flags` are TenonDeviceConfig's.
Result<OpenedAccelerator> OpenAccelerator(const PluginLibrary& library, uint32_t index, const Options& options,
                                          uint64_t config_flags = 0);

}  // namespace tenon
