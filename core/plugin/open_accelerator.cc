#include "core/plugin/open_accelerator.h"

#include "core/plugin/restarting_accelerator.h"

namespace tenon {

Result<OpenedAccelerator> OpenAccelerator(const PluginLibrary& library, uint32_t index, const Options& options,
                                          uint64_t config_flags) {
  TENON_ASSIGN(const std::shared_ptr<const PluginDevice> device,
               PluginDevice::Open(library, index, options, config_flags));
  auto accelerator = std::make_shared<PluginAccelerator>(device, options);
  if (!library.is_isolated)
    return OpenedAccelerator{accelerator, device->GetCapabilities(), [captured = device] { return captured; }};

  const auto restarting = std::make_shared<RestartingAccelerator>(std::move(accelerator), options, config_flags);
  const auto get_device = [restarting] {
    restarting->RestartIfLost();
    return restarting->GetCurrent()->device();
  };
  return OpenedAccelerator{restarting, device->GetCapabilities(), get_device};
}

}  // namespace tenon
