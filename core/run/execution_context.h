// What the runners of one session's graphs share.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/place/placer.h"
#include "core/run/memory_usage.h"
#include "core/run/variables.h"

namespace tenon {

class ExecutionContext {
 public:
  ExecutionContext(const Placer& placer, std::vector<Variable*> variables);

  // Made on first use.
  Result<Context*> GetOrCreateContext(int accelerator);
  // Call between runs. Discards the context of each accelerator that has been restarted, so that it is used again.
  void RecoverLostDevices();
  // Destroys each context that has no instance, and frees the workspaces of the rest. Release device arenas first.
  void ReleaseContexts();

  const Placer& placer;
  const std::shared_ptr<ThreadPool> threads;
  const std::vector<Variable*> variables;  // By handle.
  std::vector<bool> is_device_lost;        // By accelerator.
  // By accelerator. Instances and device memory from an earlier generation must be made again.
  std::vector<int> context_generations;

  int64_t fallback_count = 0;  // How many times a partition has fallen back.
  bool should_retry = false;   // The run failed, and can be retried on the fallback path.
  int64_t loop_iteration_count = 0;
  bool timing = false;
  CancelSignal cancel_signal;
  MemoryUsage memory_usage;

 private:
  std::vector<std::shared_ptr<Context>> contexts_;
  std::vector<std::optional<int>> restart_counts_;  // When the context was requested; nullopt if it never was.
};

}  // namespace tenon
