// Runs one graph in one session: sizes a stage, runs it, and goes on to the next.
#pragma once

#include <span>
#include <vector>

#include "core/run/stage_runner.h"

namespace tenon {

class GraphRunner {
 public:
  GraphRunner(const Plan& plan, ExecutionContext& execution);
  GraphRunner(const GraphRunner&) = delete;
  GraphRunner& operator=(const GraphRunner&) = delete;

  // Checks all that follows from the inputs' shapes, and only then resizes stage 0. After a failure it is unsized.
  Status Resize(std::span<const Extents> input_shapes);
  bool is_sized() const { return is_sized_; }
  // The inputs' persistent tensors must hold their data.
  Status Run();
  // Frees all memory that depends on shapes, except that of the inputs and outputs. The runner is then unsized.
  void ReleaseMemory();

  const Graph& graph() const { return sizes_.graph(); }
  const GraphSizes& sizes() const { return sizes_; }
  // Of an input or an output that is not a constant.
  PersistentTensor& persistent_tensor(TensorId tensor) { return persistent_.at(tensor); }
  // Call after a persistent tensor's memory space changes.
  void InvalidateMemoryPlans();
  TensorView GetOutput(size_t index) const;

  std::span<StageRunner> stages() { return stages_; }

 private:
  void FindPersistentTensors();
  Status SizeStage(int stage);

  GraphSizes sizes_;
  PersistentTensors persistent_;
  std::vector<std::vector<TensorId>> folded_;  // Those that the run reads, by the stage that evaluates them.
  Arenas arenas_;
  std::vector<StageRunner> stages_;
  bool is_sized_ = false;
};

}  // namespace tenon
