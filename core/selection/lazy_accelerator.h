// A device known from a probe, whose plugin and driver are loaded only when there is work to offer it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "core/platform/fork.h"
#include "core/plugin/open_accelerator.h"

namespace tenon {

class LazyAccelerator : public Accelerator, public std::enable_shared_from_this<LazyAccelerator> {
 public:
  LazyAccelerator(std::string name, std::string file, uint32_t index, DeviceDescription probed, Options options);

  void DefineOperators(OpTable& table);

  const std::string& name() const override { return name_; }
  // A device that cannot be opened, or is not the one that was probed, declines every node.
  Result<std::vector<NodeSupport>> Query(const Graph& graph, std::span<const NodeId> offered) override;
  Result<std::shared_ptr<Program>> Compile(const Graph& graph, const Region& region) override;
  Result<std::unique_ptr<Context>> CreateContext() override;
  int RestartIfLost() override;

 private:
  using Opened = Result<OpenedAccelerator>;

  Opened Open() const;
  const Opened& OpenOnce();

  const std::string name_;
  const std::string file_;
  const uint32_t index_;
  const DeviceDescription probed_;
  const Options options_;
  ForkResetMutex open_mutex_;
  ForkDelayingMutex publish_mutex_;
  std::optional<Opened> opened_;  // Constant once `is_open_attempted_` is set.
  std::atomic<bool> is_open_attempted_ = false;
};

}  // namespace tenon
