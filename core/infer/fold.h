// Constant folding and value tracking. Both run reference kernels at load: on constants, or on indices of expressions.
#pragma once

#include <span>

#include "core/graph/graph.h"
#include "core/graph/tensor_view.h"
#include "core/ops/shape_context.h"

namespace tenon {

TensorView GetConstantView(const Tensor& constant);
// The tensor must have a constant shape.
void SetConstant(Tensor& tensor, SharedBytes data);

// Makes the outputs of `node` constants if its inputs are constants and the outputs are not much larger. Its shape rule
// must have run. Subtracts the output elements from `remaining_budget`, which stops a chain of nodes from growing a
// constant exponentially.
Result<bool> FoldConstant(Graph& graph, const Node& node, int64_t& remaining_budget);
int64_t ComputeFoldingBudget(const Graph& graph);

// Removes the nodes whose outputs have become constants. It frees each intermediate constant after its last folded
// consumer, so that a long constant subgraph reuses its memory.
class FoldedNodeRemover {
 public:
  explicit FoldedNodeRemover(Graph& graph);

  // Call it for each node in order, after any folding of that node.
  void Visit(const Node& node);
  void RemoveFoldedNodes();

 private:
  Graph& graph_;
  // By tensor.
  std::vector<int> use_counts_;
  std::vector<bool> is_folded_;
};

// Is it a small int32 or int64 tensor of constant shape, whose values inference follows as expressions?
bool IsTrackable(const Tensor& tensor);
// False if a value overflows `type`, in which case a kernel's result would differ.
bool FitsType(const Shape& values, DataType type);
Status MakeConstant(Tensor& trackable, ExtentsView values);

// Sets the outputs' tracked values, if `node` only rearranges tracked values.
void TrackDataMovement(const Graph& graph, const Node& node, std::span<const InputInfo> inputs, RuleResult& result);

}  // namespace tenon
