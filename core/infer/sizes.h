// A staged graph at concrete sizes. The shape rules that ran on symbols at load run here on numbers.
#pragma once

#include <span>
#include <vector>

#include "core/graph/graph.h"
#include "core/graph/tensor_view.h"
#include "core/ops/node_kernel.h"
#include "core/ops/shape_context.h"
#include "tenon/limits.h"

namespace tenon {

class GraphSizes {
 public:
  // Both must outlive it.
  GraphSizes(const Graph& graph, const Limits& limits, ThreadPool& threads);

  // For the tensors that no shape rule sizes: graph inputs and control node outputs. `shape` must match the inferred
  // shape.
  Status SetShape(TensorId tensor, ExtentsView shape);
  // Provides a data-dependent shape operand before its stage is propagated. `value` is borrowed until that stage is
  // sized.
  void SetValue(TensorId tensor, const std::byte* value);
  // Runs the stage's shape rules, with all their checks, and evaluates its folded nodes. Skips a node whose operands
  // are unchanged since its last success.
  Status Propagate(int stage);
  // Frees the values of folded nodes. Each stage must be propagated again before it is used.
  void ReleaseMemory();

  const Graph& graph() const { return graph_; }
  int stage_count() const { return static_cast<int>(stages_.size()); }
  // The operands that SetValue must provide before the stage.
  std::span<const TensorId> data_read_by(int stage) const { return stages_[stage].data_read; }

  // Until its stage is propagated, a tensor has kUnknown extents or its previous ones.
  const Extents& shape(TensorId tensor) const { return shapes_[tensor]; }
  size_t bytes(TensorId tensor) const { return BytesOf(graph_.tensors[tensor].type, ElementCount(shapes_[tensor])); }
  // Of a constant, a folded tensor or a shape operand. Else null.
  const std::byte* value(TensorId tensor) const { return values_[tensor]; }
  std::span<const Resolved> resolved(NodeId node) const;

  template <class Byte>
  BasicTensorView<Byte> View(TensorId id, Byte* data) const {
    const Tensor& tensor = graph_.tensors[id];
    return {tensor.type, shapes_[id], data, tensor.quantization.get()};
  }

 private:
  struct SizedNode {
    NodeId id;
    uint64_t sized_at = 0;
    std::optional<NodeKernel> kernel;  // The rest is for folded nodes.
    std::vector<HostBuffer> outputs;
  };
  struct Stage {
    std::vector<SizedNode> nodes;
    std::vector<TensorId> data_read;
  };

  bool IsStale(const SizedNode& sized) const;
  Status SizeControlOutputs(const Node& node);
  Status ApplyRule(NodeId id);
  Status Evaluate(SizedNode& folded);

  const Graph& graph_;
  const Limits& limits_;
  std::vector<Stage> stages_;
  std::vector<Extents> shapes_;
  std::vector<const std::byte*> values_;
  uint64_t clock_ = 1;  // A version counter, incremented at each change of a shape or a value.
  std::vector<uint64_t> changed_at_;
  std::vector<std::vector<Resolved>> resolved_;  // Static nodes use Node::resolved instead.

  // Reused between calls, so that resizing allocates nothing.
  std::vector<InputInfo> input_infos_;
  RuleResult result_;
  std::vector<TensorView> input_views_;
  std::vector<MutableTensorView> output_views_;
  Workspace workspace_;
};

}  // namespace tenon
