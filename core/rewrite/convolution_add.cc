#include "core/rewrite/convolution_add.h"

#include <algorithm>

#include "core/rewrite/graph_rewriter.h"

namespace tenon {
namespace {

bool IsUnmarkedBuiltin(const Node& node) { return IsBuiltin(node) && node.composite < 0 && node.outputs.size() == 1; }

bool IsAddWithoutBroadcast(const Graph& graph, const Node& node) {
  if (node.op != "ADD" || !IsUnmarkedBuiltin(node) || node.inputs.size() != 2) return false;
  const Tensor& sum = graph.tensors[node.outputs[0]];
  return sum.shape && std::ranges::all_of(node.inputs, [&](TensorId id) {
           return id != kNoTensor && graph.tensors[id].type == sum.type && graph.tensors[id].shape == sum.shape;
         });
}

// Returns the layer that produces `tensor` for a single consumer, or kNoNode.
NodeId FindFusableLayer(const Graph& graph, const Uses& uses, TensorId tensor) {
  const NodeId id = uses.producer(tensor);
  if (id == kNoNode || uses.is_output(tensor) || uses.consumers(tensor).size() != 1) return kNoNode;
  const Node& node = graph.nodes[id];
  const bool is_layer = node.op == "CONV_2D" || node.op == "DEPTHWISE_CONV_2D" || node.op == "FULLY_CONNECTED";
  return is_layer && IsUnmarkedBuiltin(node) ? id : kNoNode;
}

}  // namespace

void MarkConvolutionAddComposites(Graph& graph) {
  const Uses uses(graph);
  for (Node& add : graph.nodes) {
    if (!IsAddWithoutBroadcast(graph, add)) continue;
    const NodeId layer_id =
        std::max(FindFusableLayer(graph, uses, add.inputs[0]), FindFusableLayer(graph, uses, add.inputs[1]));
    if (layer_id == kNoNode) continue;
    Node& layer = graph.nodes[layer_id];
    std::vector<TensorId> inputs = layer.inputs;
    inputs.resize(3, kNoTensor);
    inputs.push_back(add.inputs[add.inputs[0] == layer.outputs[0] ? 1 : 0]);
    layer.composite = add.composite = static_cast<int32_t>(graph.composites.size());
    graph.composites.push_back({.name = "tenon.convolution_add", .inputs = std::move(inputs), .outputs = add.outputs});
  }
}

}  // namespace tenon
