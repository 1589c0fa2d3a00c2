#include "core/load/fully_connected.h"

#include "core/base/errors.h"
#include "core/load/quantization.h"

namespace tenon {
namespace {

bool HasIndependentlyScaledBias(const Graph& graph, const Node& node) {
  if (node.inputs.size() != 3 || node.inputs[1] == kNoTensor || node.inputs[2] == kNoTensor) return false;
  const Tensor& weights = graph.tensors[node.inputs[1]];
  const Tensor& bias = graph.tensors[node.inputs[2]];
  // Blockwise weights with fractional zero points are float32 by now.
  const bool is_blockwise =
      weights.type == DataType::kFloat32 || (weights.quantization && weights.quantization->block_size > 0);
  return is_blockwise && bias.type == DataType::kInt32 && bias.quantization && bias.is_constant();
}

}  // namespace

Status NormalizeFullyConnected(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.op != "FULLY_CONNECTED" || node.is_custom) continue;
    if (node.attributes.Has("quant_spec")) node.op = "A4W2_FULLY_CONNECTED";
    if (!HasIndependentlyScaledBias(graph, node)) continue;
    const Tensor& stored = graph.tensors[node.inputs[2]];
    Tensor bias = MakeConstantTensor("bias", stored.type, stored.stored_shape, stored.data);
    bias.quantization = stored.quantization;
    TENON_TRY(DequantizeConstant(bias));
    node.inputs[2] = graph.AddTensor(std::move(bias));
  }
  return {};
}

}  // namespace tenon
