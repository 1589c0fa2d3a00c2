#include "core/graph/region.h"

#include <algorithm>

namespace tenon {

Region MakeRegion(const Graph& graph, const Uses& uses, std::vector<NodeId> nodes) {
  std::ranges::sort(nodes);
  Region region = {.nodes = std::move(nodes)};
  for (const NodeId id : region.nodes) {
    const Node& node = graph.nodes[id];
    region.tensors.append_range(node.inputs);
    region.tensors.append_range(node.outputs);
  }
  std::erase(region.tensors, kNoTensor);
  std::ranges::sort(region.tensors);
  region.tensors.erase(std::unique(region.tensors.begin(), region.tensors.end()), region.tensors.end());

  const auto is_in_region = [&](NodeId id) { return std::ranges::binary_search(region.nodes, id); };
  // A folded node reads only the shape of what a run computes.
  const auto is_external_consumer = [&](NodeId id) { return !graph.nodes[id].folded && !is_in_region(id); };
  for (const TensorId id : region.tensors) {
    if (!is_in_region(uses.producer(id))) {
      if (!graph.tensors[id].is_constant()) region.inputs.push_back(id);
    } else if (uses.is_output(id) || std::ranges::any_of(uses.consumers(id), is_external_consumer)) {
      region.outputs.push_back(id);
    }
  }
  return region;
}

}  // namespace tenon
