#include "core/load/legacy_upgrade.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "core/base/errors.h"
#include "core/base/memory_budget.h"

namespace tenon {
namespace {

// Shuffled weights are stored tile by tile.
struct ShuffleFormat {
  DataType type;
  int64_t tile_rows;
  int64_t tile_columns;
  std::byte flipped_bits;
};

constexpr ShuffleFormat kShuffledBytes = {DataType::kUInt8, 4, 16, std::byte{0x80}};
constexpr ShuffleFormat kShuffledFloats = {DataType::kFloat32, 16, 1, {}};  // Circle's.

Result<Tensor> UnshuffleWeights(Tensor weights, const ShuffleFormat& format) {
  const auto [type, tile_rows, tile_columns, flipped_bits] = format;
  const std::vector<int64_t>& shape = weights.stored_shape;
  if (!weights.is_constant() || weights.type != type || shape.size() != 2 || shape[0] % tile_rows != 0 ||
      shape[1] % tile_columns != 0) {
    return MakeInvalidModelError("shuffled weights must be a constant {} matrix of whole {} by {} tiles, but are {} {}",
                                 NameOf(type), tile_rows, tile_columns, NameOf(weights.type), ToString(shape));
  }
  const int64_t count = shape[0] * shape[1];
  const size_t size = BytesOf(type, 1);
  HostBuffer ordered;
  TENON_TRY(ordered.Reserve(count * size));
  for (int64_t i = 0; i < count; ++i) {
    const int64_t row = i / shape[1];
    const int64_t column = i % shape[1];
    const int64_t tile = row / tile_rows * (shape[1] / tile_columns) + column / tile_columns;
    const int64_t source = (tile * tile_rows + row % tile_rows) * tile_columns + column % tile_columns;
    for (size_t byte = 0; byte < size; ++byte)
      ordered.data()[i * size + byte] = weights.data.data()[source * size + byte] ^ flipped_bits;
  }
  weights.data = SharedBytes(ordered, count * size);
  return weights;
}

Status UnshuffleNodeWeights(Graph& graph, const Uses& uses, Node& node, const ShuffleFormat& format) {
  if (node.inputs.size() < 2 || node.inputs[1] == kNoTensor)
    return MakeInvalidModelError("input 1 (weights) is missing");
  TENON_ASSIGN(Tensor weights, UnshuffleWeights(graph.tensors[node.inputs[1]], format));
  node.inputs[1] = graph.AddTensor(std::move(weights));
  node.attributes.Set("weights_format", "DEFAULT");

  if (node.outputs.size() != 2) return {};
  if (uses.is_output(node.outputs[1]) || !uses.consumers(node.outputs[1]).empty()) {
    return MakeUnsupportedError("output 1 is the workspace of shuffled weights, and must have no consumer");
  }
  node.outputs.pop_back();
  return {};
}

// Dynamic-range quantization predates the int8 type. A float output distinguishes it from real uint8 quantization.
void RetypeSymmetricWeights(Graph& graph, Node& node) {
  constexpr std::array<std::string_view, 10> kOperators = {"BIDIRECTIONAL_SEQUENCE_LSTM",
                                                           "BIDIRECTIONAL_SEQUENCE_RNN",
                                                           "CONV_2D",
                                                           "EMBEDDING_LOOKUP",
                                                           "FULLY_CONNECTED",
                                                           "LSTM",
                                                           "RNN",
                                                           "SVDF",
                                                           "UNIDIRECTIONAL_SEQUENCE_LSTM",
                                                           "UNIDIRECTIONAL_SEQUENCE_RNN"};
  if (!std::ranges::contains(kOperators, node.op)) return;
  if (node.outputs.empty() || graph.tensors[node.outputs[0]].type != DataType::kFloat32) return;
  for (TensorId& input : node.inputs) {
    if (input == kNoTensor) continue;
    const Tensor& stored = graph.tensors[input];
    if (stored.type != DataType::kUInt8 || !stored.is_constant() || !stored.quantization) continue;
    if (stored.quantization->block_size > 0) continue;  // Blockwise quantization is newer than int8.
    if (std::ranges::any_of(stored.quantization->zero_points, [](int32_t zero) { return zero != 0; })) continue;
    if (!MemoryBudget::ChargeBytes(sizeof stored + stored.name.size())) return;
    Tensor weights = stored;
    weights.type = DataType::kInt8;
    input = graph.AddTensor(std::move(weights));
  }
}

Status UpgradeNodeWeights(Graph& graph, const Uses& uses, Node& node) {
  const std::string_view format = node.attributes.Text("weights_format", "DEFAULT");
  if (node.op == "FULLY_CONNECTED" && format != "DEFAULT") {
    if (format == "SHUFFLED4x16INT8") return UnshuffleNodeWeights(graph, uses, node, kShuffledBytes);
    if (format == "SHUFFLED16x1FLOAT32") return UnshuffleNodeWeights(graph, uses, node, kShuffledFloats);
    return MakeUnsupportedError("weights_format {} is unknown. Convert the model without shuffled weights.",
                                QuoteText(format));
  }
  RetypeSymmetricWeights(graph, node);
  return {};
}

}  // namespace

void RenameBasicLstms(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.op != "LSTM" || node.is_custom || node.attributes.Text("kernel_type") != "BASIC") continue;
    node.op = "BASIC_LSTM";
    for (const size_t state : {1, 4}) {
      const TensorId id = state < node.inputs.size() ? node.inputs[state] : kNoTensor;
      if (id >= 0 && id < std::ssize(graph.tensors) && !graph.tensors[id].is_constant())
        graph.tensors[id].is_variable = true;
    }
  }
}

Status UpgradeLegacyWeights(Graph& graph) {
  const Uses uses(graph);
  for (Node& node : graph.nodes) {
    if (const Status status = UpgradeNodeWeights(graph, uses, node); !status.ok())
      return AddErrorContext(Describe(node), status.error());
  }
  return {};
}

}  // namespace tenon
