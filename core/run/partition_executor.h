// Executes one partition in one session, and implements the fallback path: if the accelerator fails, the partition's
// nodes are placed on later accelerators, and run as fallback steps.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "core/backend/update_path.h"
#include "core/run/execution_context.h"

namespace tenon {

class ControlRunner;

class PartitionExecutor {
 public:
  using Clock = std::chrono::steady_clock;
  enum class FallbackScope : uint8_t { kNextShape, kSessionEnds };

  // `partition` is one of `plan`'s.
  PartitionExecutor(const Plan& plan, const Partition& partition, ExecutionContext& execution);
  PartitionExecutor(PartitionExecutor&&) noexcept;
  ~PartitionExecutor();

  // Calls the accelerator only if the partition's sizes changed. Returns whether this step or a fallback step changed.
  Result<bool> Resize(const GraphSizes& sizes);
  bool HasNewSizes(const GraphSizes& sizes);
  // Ends a fallback of scope kNextShape: the next Resize tries the accelerator again, even at unchanged sizes.
  void RetryAccelerator();
  // Switches to the fallback steps at the next Resize, for `scope`. Returns the error if no fallback is available.
  Status FallBack(std::string_view action, const Error& error, FallbackScope scope);
  // Appends this step to `active`, or its fallback steps if it has fallen back.
  void CollectActive(std::vector<PartitionExecutor*>& active);
  void RecordMemoryUsage() { usage_tracker_.Record(tensor_bytes_); }
  // Destroys the instance, and with it the memory that the accelerator retains. The next Resize creates another.
  void ReleaseMemory();

  const Plan& plan() const { return plan_; }
  const Partition& partition() const { return partition_; }
  bool is_sized() const { return key_.has_value(); }
  const Requirements& requirements() const { return requirements_; }
  Instance& instance() { return *instance_; }
  bool is_asynchronous() const { return instance_ && instance_->is_asynchronous(); }
  ControlRunner* control() const { return control_.get(); }  // Null unless core runs the partition.

  int64_t resizes = 0;
  int64_t runs = 0;
  std::vector<std::pair<Clock::time_point, Clock::time_point>> timings;

 private:
  Status ResizeInstance(const GraphSizes& sizes);

  const Plan& plan_;
  const Partition& partition_;
  ExecutionContext& execution_;
  MemoryUsage::Tracker& usage_tracker_;
  size_t tensor_bytes_ = 0;           // Of all the partition's tensors, at the current sizes.
  std::shared_ptr<Context> context_;  // Outlives `instance_`.
  std::unique_ptr<Instance> instance_;
  int context_generation_ = 0;
  std::unique_ptr<ControlRunner> control_;
  Requirements requirements_;
  std::vector<UpdatePath> update_paths_;     // By output. Empty until the accelerator first offers an update in place.
  std::optional<std::vector<int64_t>> key_;  // The sizes of the last Resize.
  std::vector<int64_t> new_key_;

  std::optional<FallbackScope> fallback_scope_;
  bool has_new_fallback_ = false;
  std::unique_ptr<Plan> fallback_plan_;
  std::vector<PartitionExecutor> fallback_steps_;
};

}  // namespace tenon
