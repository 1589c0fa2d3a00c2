#include "core/graph/graph.h"

#include <fmt/core.h>

#include "core/base/text.h"

namespace tenon {

TensorId Graph::AddTensor(Tensor tensor) {
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size() - 1);
}

Tensor MakeConstantTensor(std::string name, DataType type, ExtentsView shape, SharedBytes data) {
  return {.name = std::move(name),
          .type = type,
          .data = std::move(data),
          .stored_shape = {shape.begin(), shape.end()},
          .shape = ToShape(shape)};
}

std::string Describe(const Node& node) {
  if (node.sources.empty()) return EscapeText(node.op);
  return fmt::format("{} (node {})", EscapeText(node.op), node.sources.front());
}

const char* NameOf(NodeClass node_class) {
  if (node_class == NodeClass::kStatic) return "static";
  return node_class == NodeClass::kResizable ? "resizable" : "data_dependent";
}

Uses::Uses(const Graph& graph)
    : producers_(graph.tensors.size(), kNoNode), consumers_(graph.tensors.size()), is_output_(graph.tensors.size()) {
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    for (const TensorId input : graph.nodes[id].inputs) {
      if (input != kNoTensor) consumers_[input].push_back(id);
    }
    for (const TensorId output : graph.nodes[id].outputs) producers_[output] = id;
  }
  for (const TensorId output : graph.outputs) is_output_[output] = true;
}

}  // namespace tenon
