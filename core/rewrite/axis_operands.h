// The operators that can run with their axes in any order, and how their operands change with that order.
#pragma once

#include "core/rewrite/node_builder.h"

namespace tenon {

struct AxisBehavior {
  size_t first_data_input = 0;
  size_t data_input_count = 0;  // These inputs are transposed with the outputs.
  bool keeps_last_axis = false;
};

// Returns nullopt if the node's axes cannot be reordered.
std::optional<AxisBehavior> GetAxisBehavior(const Graph& graph, const Node& node);

// Updates the attributes and the constant operands of `node` that refer to axes, for data that is transposed by
// `permutation`. A reduction then keeps its axes.
void PermuteAxisOperands(const Graph& graph, NodeBuilder& builder, Node& node, ExtentsView permutation);

// The shape of an output. For a reduction, the reduced axes are included with extent 1.
Shape GetFullRankShape(const Graph& graph, const Node& node, TensorId output);

}  // namespace tenon
