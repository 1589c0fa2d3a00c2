// A subset of a graph's nodes, with the tensors that cross its boundary.
#pragma once

#include <vector>

#include "core/graph/graph.h"

namespace tenon {

struct Region {
  std::vector<NodeId> nodes;      // In the graph's order.
  std::vector<TensorId> inputs;   // Read here and computed elsewhere. Constants are not inputs.
  std::vector<TensorId> outputs;  // Computed here and needed elsewhere.
  std::vector<TensorId> tensors;  // All that the nodes read or write, in increasing order.
};

Region MakeRegion(const Graph& graph, const Uses& uses, std::vector<NodeId> nodes);

}  // namespace tenon
