// Runs the partitions of one stage, at sizes that are known.
#pragma once

#include <vector>

#include "core/run/arenas.h"

namespace tenon {

class StageRunner {
 public:
  // The graph's stages share all four arguments.
  StageRunner(GraphSizes& sizes, PersistentTensors& persistent, Arenas& arenas, ExecutionContext& execution)
      : sizes_(sizes), persistent_(persistent), arenas_(arenas), execution_(execution) {}

  void Add(const Plan& plan, const Partition& partition);
  // Resizes the steps whose sizes have changed, and plans memory again if any have.
  Status Prepare();
  void InvalidateMemoryPlan() { is_planned_ = false; }
  // Whether the last Prepare is still valid, provided that the sizes are unchanged.
  bool is_prepared() const { return is_planned_ && observed_fallback_count_ == execution_.fallback_count; }
  Status Run();
  void ReleaseMemory();

  // Returns the steps that would run now: a partition that has fallen back is replaced by its fallback steps.
  const std::vector<PartitionExecutor*>& GetActiveSteps();
  const MemoryPlan* memory_plan() const { return is_planned_ ? &memory_ : nullptr; }

 private:
  // True if `active_` has no fallback steps and is not reordered.
  bool RunsOriginalSteps() const;
  Status ReserveArenas();
  Status RunSteps();
  Status Start(int step);
  Status StartControl(PartitionExecutor& step, const MemoryPlan::StepSlots& slots);
  Status TransferState(const MemoryPlan::StepSlots& slots, const MemoryPlan::Transfer& transfer);
  Status ReservePersistent(const Slot& slot);
  Status Finish(int step);
  Status Copy(const std::vector<MemoryPlan::Copy>& copies);
  Status FallBackAccelerator(int accelerator, std::string_view action, const Error& error,
                             PartitionExecutor::FallbackScope scope);
  Error HandleStepFailure(PartitionExecutor& step, const Error& error);

  GraphSizes& sizes_;
  PersistentTensors& persistent_;
  Arenas& arenas_;
  ExecutionContext& execution_;
  std::vector<PartitionExecutor> steps_;
  std::vector<PartitionExecutor*> active_;
  MemoryPlan memory_;
  bool is_planned_ = false;
  bool device_allocation_failed_ = false;
  int64_t observed_fallback_count_ = 0;
  // Of the step being started.
  std::vector<TenonBuffer> buffers_;
  std::vector<UndoLog*> undo_logs_;         // By output. Empty if none has one.
  std::vector<StateBuffer*> input_states_;  // Those that a control node may take over.
};

}  // namespace tenon
