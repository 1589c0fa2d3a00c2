#include "core/backend/update_path.h"

#include <algorithm>
#include <unordered_map>

#include "core/ops/in_place.h"

namespace tenon {

bool UpdatePath::AllowsInPlace(int candidate_input, const GraphSizes& sizes) const {
  return input >= 0 && candidate_input == input && std::ranges::all_of(concatenations, [&](NodeId id) {
           const Node& node = sizes.graph().nodes[id];
           return AppendsAtEnd(node, sizes.shape(node.outputs[0]));
         });
}

std::vector<UpdatePath> FindUpdatePaths(const Graph& graph, const Region& region) {
  std::unordered_map<TensorId, UpdatePath> paths;
  for (int input = 0; input < std::ssize(region.inputs); ++input) paths[region.inputs[input]].input = input;
  for (const NodeId id : region.nodes) {
    const Node& node = graph.nodes[id];
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      const auto source = paths.find(FindUpdatedOrViewedTensor(graph, node, output));
      if (source == paths.end()) continue;
      UpdatePath path = source->second;
      // The bound keeps this linear in the number of nodes.
      constexpr size_t kMaxConcatenations = 64;
      if (node.op == "CONCATENATION") path.concatenations.push_back(id);
      if (path.concatenations.size() <= kMaxConcatenations) paths[node.outputs[output]] = std::move(path);
    }
  }
  std::vector<UpdatePath> output_paths;
  output_paths.reserve(region.outputs.size());
  for (const TensorId output : region.outputs) output_paths.push_back(std::move(paths[output]));
  return output_paths;
}

}  // namespace tenon
