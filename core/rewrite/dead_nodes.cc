#include "core/rewrite/dead_nodes.h"

#include <algorithm>

#include "core/ops/op_def.h"

namespace tenon {

void RemoveDeadNodes(Graph& graph) {
  std::vector<bool> live(graph.tensors.size());
  const auto mark = [&](const std::vector<TensorId>& tensors) {
    for (const TensorId id : tensors) {
      if (id != kNoTensor) live[id] = true;
    }
  };
  mark(graph.outputs);
  std::vector<Node> live_nodes;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool has_effects = node->def->effects == Effects::kControl || node->outputs.empty();
    if (!has_effects && std::ranges::none_of(node->outputs, [&](TensorId id) { return live[id]; })) continue;
    mark(node->inputs);
    live_nodes.push_back(std::move(*node));
  }
  std::ranges::reverse(live_nodes);
  graph.nodes = std::move(live_nodes);

  mark(graph.inputs);
  for (const Composite& composite : graph.composites) mark(composite.inputs);
  for (size_t id = 0; id < live.size(); ++id) {
    if (!live[id]) graph.tensors[id].data = {};
  }
}

}  // namespace tenon
