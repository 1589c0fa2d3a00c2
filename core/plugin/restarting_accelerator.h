// An isolated plugin's device, whose child process is started again after it has ended.
#pragma once

#include <chrono>
#include <memory>

#include "core/platform/fork.h"
#include "core/plugin/plugin_accelerator.h"

namespace tenon {

// Programs survive a restart, and compile again on first use. Contexts and instances do not: they keep failing with
// kDeviceLost, and the session replaces them.
class RestartingAccelerator : public Accelerator {
 public:
  // `first` was opened with `options` and `config_flags`.
  RestartingAccelerator(std::shared_ptr<PluginAccelerator> first, Options options, uint64_t config_flags);

  std::shared_ptr<PluginAccelerator> GetCurrent();

  const std::string& name() const override { return name_; }
  Result<std::vector<NodeSupport>> Query(const Graph& graph, std::span<const NodeId> offered) override;
  Result<std::shared_ptr<Program>> Compile(const Graph& graph, const Region& region) override;
  Result<std::unique_ptr<Context>> CreateContext() override;
  int RestartIfLost() override;

 private:
  // Returns the note for the app, or nothing if no restart was attempted.
  std::optional<std::string> TryRestart();

  const std::string name_;
  const Options options_;
  const uint64_t config_flags_;

  ForkResetMutex restart_mutex_;  // Guards the next two.
  int recent_attempt_count_ = 0;
  std::chrono::steady_clock::time_point last_attempt_time_;

  ForkDelayingMutex current_mutex_;  // Guards the next two.
  std::shared_ptr<PluginAccelerator> current_;
  int restart_count_ = 0;
};

}  // namespace tenon
