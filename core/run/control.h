// Runs a control node: a branch, a loop, or a use of a variable.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/ops/control/control.h"
#include "core/rewrite/state_updates.h"
#include "core/run/graph_runner.h"
#include "core/run/sample_loop.h"

namespace tenon {

class ControlRunner {
 public:
  ControlRunner(const Node& node, const std::vector<Plan>& bodies, ExecutionContext& execution);

  // `buffers` are the region's inputs, dense on the host. `states` has the StateBuffer of each that may be updated
  // in place, or null. Sizes and writes the outputs that are in `persistent`.
  Status Run(const Region& region, std::span<const TenonBuffer> buffers, std::span<StateBuffer* const> states,
             GraphSizes& sizes, PersistentTensors& persistent);
  void ReleaseMemory();

  std::span<const std::unique_ptr<GraphRunner>> bodies() const { return bodies_; }

 private:
  // The body reads `front_buffer`. Unless it updates that in place, the next value goes to `back_buffer`.
  struct LoopCarriedValue {
    HostBuffer front_buffer;
    HostBuffer back_buffer;
    StateBuffer state;
    bool is_replaced = false;  // In the current iteration.
  };

  Status Compute();
  Status RunBranch();
  Status RunWhile();
  Result<bool> ShouldContinue();
  Status UpdateLoopCarriedValues();
  Status RunOnce();
  Status ReadVariable();
  Result<Variable*> FindVariable(size_t handle) const;
  // Runs a body on the values from `first` on. With `can_update`, it may update those that have a state in place.
  Status CallBody(size_t body, size_t first, bool can_update);
  Status StoreOutput(size_t output, size_t bytes, PersistentTensor& persistent);
  void SetValue(size_t index, const TensorView& value);

  const Node& node_;
  const Control control_;
  const VariableAccess variable_access_;
  ExecutionContext& execution_;
  MemoryUsage::Tracker& usage_tracker_;
  std::vector<std::unique_ptr<GraphRunner>> bodies_;
  std::vector<LoopCarriedValue> carried_;
  SampleLoop sample_loop_;

  // The current values: initially the node's inputs, finally its outputs.
  std::vector<Extents> shapes_;
  std::vector<const std::byte*> data_;
  std::vector<StateBuffer*> states_;  // Those that the node may update in place, and pass on to an output. Nullable.
  bool can_borrow_output_ = false;    // Whether the variable's value stays valid for all readers of the output.
  const Graph* graph_ = nullptr;
};

}  // namespace tenon
