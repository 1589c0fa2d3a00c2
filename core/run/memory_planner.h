// The memory planner: assigns the buffers of one stage to arena offsets by lifetime. Adjacent partitions share a buffer
// if their requirements are compatible; otherwise the plan inserts a copy.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/run/partition_executor.h"
#include "core/run/persistent_tensor.h"

namespace tenon {

// One tensor in one layout, or a step's scratch.
struct Slot {
  StateBuffer* GetState() const { return persistent ? persistent->state : state; }
  void SetState(StateBuffer* new_state) { (persistent ? persistent->state : state) = new_state; }

  MemorySpace space;
  Extents strides;  // Empty means dense.
  uint64_t bytes = 0;
  uint64_t alignment = kHostAlignment;
  uint64_t padding = kHostPadding;
  // If null, the slot is at `offset` in the arena of `space`.
  PersistentTensor* persistent = nullptr;
  TensorId persistent_id = kNoTensor;
  uint64_t offset = 0;
  int32_t first_step = 0;
  int32_t last_step = 0;
  bool is_transfer_target = false;
  StateBuffer* state = nullptr;  // Replaces the arena's memory in the current run, after a transfer.
};

struct MemoryPlan {
  struct Copy {
    TensorId tensor;
    int from;  // Slots.
    int to;
  };
  // An input that no later step reads, and the outputs that are its updates or views. If the input is in a StateBuffer
  // when the step starts, that memory is transferred to those outputs. A control node chooses its outputs itself.
  struct Transfer {
    int input;  // Positions among the step's.
    boost::container::small_vector<int, 1> outputs;
  };
  struct StepSlots {
    std::vector<int> inputs;
    std::vector<int> outputs;
    int scratch = -1;
    std::vector<int> source_inputs;  // For each output, the input that it is an update or a view of, or -1.
    std::vector<Transfer> transfers;
    std::vector<Copy> copies_in;
    std::vector<Copy> copies_out;
    // The asynchronous steps to wait for before this one starts. Each runs until a step needs its results.
    std::vector<int> finish_first;
  };

  std::vector<Slot> slots;
  std::vector<StepSlots> steps;         // Has one extra entry, for the waits at the end of the stage.
  std::vector<int> persistent_outputs;  // The slots of the persistent tensors that are written.
  std::map<MemorySpace, uint64_t> arena_bytes;
  uint64_t host_alignment = kHostAlignment;
  bool is_unaliased = true;  // Each tensor has one slot, and each slot one tensor.
};

// The steps must be sized.
MemoryPlan PlanMemory(std::span<PartitionExecutor* const> steps, const GraphSizes& sizes,
                      PersistentTensors& persistent);
// Updates `plan` for the same steps at new sizes, if only persistent tensors changed size, as in a loop that appends to
// one. Otherwise returns false, and the caller must call PlanMemory.
bool TryUpdateMemoryPlan(MemoryPlan& plan, std::span<PartitionExecutor* const> steps, const GraphSizes& sizes);

}  // namespace tenon
