#include "core/selection/lazy_accelerator.h"

#include "core/backend/events.h"
#include "core/selection/device_probe.h"

namespace tenon {

LazyAccelerator::LazyAccelerator(std::string name, std::string file, uint32_t index, DeviceDescription probed,
                                 Options options)
    : name_(std::move(name)),
      file_(std::move(file)),
      index_(index),
      probed_(std::move(probed)),
      options_(std::move(options)) {}

void LazyAccelerator::DefineOperators(OpTable& table) {
  const auto get_device = [self = shared_from_this()]() -> Result<std::shared_ptr<const PluginDevice>> {
    TENON_ASSIGN(const OpenedAccelerator opened, self->OpenOnce());
    return opened.get_device();
  };
  DefineDeviceOperators(probed_.capabilities.operators, get_device, table);
}

Result<std::vector<NodeSupport>> LazyAccelerator::Query(const Graph& graph, std::span<const NodeId> offered) {
  const Opened& opened = OpenOnce();
  if (!opened.ok()) return std::vector<NodeSupport>(offered.size(), {.reason = opened.error().message});
  return opened->accelerator->Query(graph, offered);
}

Result<std::shared_ptr<Program>> LazyAccelerator::Compile(const Graph& graph, const Region& region) {
  TENON_ASSIGN(const OpenedAccelerator opened, OpenOnce());
  return opened.accelerator->Compile(graph, region);
}

Result<std::unique_ptr<Context>> LazyAccelerator::CreateContext() {
  TENON_ASSIGN(const OpenedAccelerator opened, OpenOnce());
  return opened.accelerator->CreateContext();
}

int LazyAccelerator::RestartIfLost() {
  return is_open_attempted_ && opened_->ok() ? (*opened_)->accelerator->RestartIfLost() : 0;
}

LazyAccelerator::Opened LazyAccelerator::Open() const {
  TENON_ASSIGN(const PluginLibrary* library, PluginLibrary::Load(file_, options_));
  TENON_ASSIGN(const std::vector<DeviceInfo> devices, library->ListDevices());
  if (index_ >= devices.size() || devices[index_] != probed_.info) {
    static_cast<void>(ProbeDevices(file_, options_.isolation_deadline));
    return MakeError(ErrorCode::kNotFound,
                     "'{}' has changed since the devices were last probed, so `auto` skips it in this compile", name_);
  }
  return OpenAccelerator(*library, index_, options_, TENON_CONFIG_AUTOMATIC);
}

const LazyAccelerator::Opened& LazyAccelerator::OpenOnce() {
  {
    const std::scoped_lock open_lock(open_mutex_);
    if (is_open_attempted_) return *opened_;
    Opened opened = Open();
    const std::scoped_lock publish_lock(publish_mutex_);
    opened_ = std::move(opened);
    is_open_attempted_ = true;
  }
  if (!opened_->ok()) ReportEvent(options_, {Event::Kind::kNote, name_, opened_->error().message});
  return *opened_;
}

}  // namespace tenon
