#include "core/infer/decompose.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <tuple>

#include "core/infer/bind.h"
#include "core/ops/custom_op.h"
#include "core/shape/bounds.h"

namespace tenon {
namespace {

// The operands of `node` that hold its data, as opposed to sizes and indices.
std::vector<TensorId> GetDataOperands(const Node& node) {
  std::vector<TensorId> operands;
  for (const auto& [ids, declared] :
       {std::tie(node.inputs, node.def->inputs), std::tie(node.outputs, node.def->outputs)}) {
    for (const auto& [id, operand] : std::views::zip(ids, declared)) {
      if (operand.role == Operand::Role::kData && id != kNoTensor) operands.push_back(id);
    }
  }
  return operands;
}

// LiteRT computes these operators on the stored integers, so it accepts operands that lack a scale.
bool HasIntegersWithoutScale(const Graph& graph, const Node& node) {
  constexpr std::array<std::string_view, 8> kOperators = {
      "AVERAGE_POOL_2D", "MAXIMUM", "MAX_POOL_2D", "MINIMUM", "NEG", "RESIZE_BILINEAR", "SCATTER_ND", "TOPK_V2"};
  if (!std::ranges::contains(kOperators, node.op) || node.def != OpTable::Builtins().Find(node.op)) return false;
  const std::vector<TensorId> operands = GetDataOperands(node);
  if (operands.empty()) return false;
  const DataType type = graph.tensors[operands[0]].type;
  if (!(kI8 | kU8 | kI16).Contains(TypeSet::Unquantized(type)) ||
      std::ranges::any_of(operands, [&](TensorId id) { return graph.tensors[id].type != type; })) {
    return false;
  }
  const auto unscaled_count =
      std::ranges::count_if(operands, [&](TensorId id) { return !graph.tensors[id].quantization; });
  if (unscaled_count == std::ssize(operands)) return !node.def->types.Contains(TypeSet::Unquantized(type));
  // The bounds of an activation would depend on the missing scale.
  return unscaled_count > 0 && node.attributes.Text("fused_activation_function", "NONE") == "NONE";
}

// Casts the data to a type without a scale that the kernel takes, and the results back.
std::vector<Node> ComputeOnStoredIntegers(Graph& graph, Node node) {
  const DataType stored_type = graph.tensors[GetDataOperands(node)[0]].type;
  const bool has_integer_kernel = node.def->types.Contains(TypeSet::Unquantized(stored_type));
  const Tensor temporary = {.name = "stored values", .type = has_integer_kernel ? stored_type : DataType::kFloat32};
  std::vector<Node> nodes;
  for (auto&& [id, operand] : std::views::zip(node.inputs, node.def->inputs)) {
    if (operand.role != Operand::Role::kData || id == kNoTensor) continue;
    const TensorId original = std::exchange(id, graph.AddTensor(temporary));
    nodes.push_back(MakeBuiltinNode("CAST", {original}, {id}));
  }
  const auto node_index = std::ssize(nodes);
  for (auto&& [id, operand] : std::views::zip(node.outputs, node.def->outputs)) {
    if (operand.role != Operand::Role::kData) continue;
    const TensorId original = std::exchange(id, graph.AddTensor(temporary));
    nodes.push_back(MakeBuiltinNode(has_integer_kernel ? "CAST" : "tenon.round", {id}, {original}));
  }
  nodes.insert(nodes.begin() + node_index, std::move(node));
  return nodes;
}

Result<TensorId> AddZeroConstant(Graph& graph, DataType type, const Extents& shape) {
  if (IsTooLarge(ToShape(shape))) return MakeInvalidModelError("the cache's shape {} is too large", ToString(shape));
  const size_t bytes = BytesOf(type, ElementCount(shape));
  HostBuffer block;
  TENON_TRY(block.Reserve(bytes));
  std::fill_n(block.data(), bytes, std::byte{});
  return graph.AddTensor(MakeConstantTensor("zeros", type, shape, SharedBytes(block, bytes)));
}

// odml.update_kv_cache owns its caches, one pair for each layer_index, which a model's signatures share. Here they
// become variables, so that a failed run rolls them back.
Result<std::vector<Node>> MakeCacheVariablesExplicit(Graph& graph, const Node& node) {
  if (node.inputs.size() != 3 || node.outputs.size() != 2 || node.inputs[1] == kNoTensor ||
      graph.tensors[node.inputs[1]].stored_shape.size() != 4) {
    return MakeInvalidModelError("expected 3 inputs (positions, and a key and a value of rank 4) and 2 outputs");
  }
  constexpr int64_t kDefaultEntryCount = 2048;
  const int64_t entry_count = node.attributes.Int("kv_cache_max");
  const std::vector<int64_t> key_shape = graph.tensors[node.inputs[1]].stored_shape;
  const Extents cache_shape = {1, entry_count > 0 ? entry_count : kDefaultEntryCount, key_shape[2], key_shape[3]};
  TENON_ASSIGN(const TensorId empty_cache, AddZeroConstant(graph, DataType::kFloat32, cache_shape));
  TENON_ASSIGN(const TensorId zero, AddZeroConstant(graph, DataType::kInt64, {}));

  Node update = MakeBuiltinNode("tenon.update_kv_cache", node.inputs, node.outputs);
  update.outputs.push_back(graph.AddTensor({.name = "first_position", .type = DataType::kInt64}));
  const std::array<std::pair<const char*, TensorId>, 3> variables = {
      {{"key_cache", empty_cache}, {"value_cache", empty_cache}, {"first_position", zero}}};
  std::vector<Node> nodes;
  std::vector<Node> assignments;
  for (size_t i = 0; i < variables.size(); ++i) {
    const auto [name, initial_value] = variables[i];
    const TensorId handle = graph.AddTensor({.type = DataType::kResource});
    const TensorId value = graph.AddTensor({.name = name, .type = graph.tensors[initial_value].type});
    nodes.push_back(MakeBuiltinNode("VAR_HANDLE", {}, {handle}));
    nodes.back().attributes = {
        {"container", fmt::format("{}/{}", node.op, std::max<int64_t>(node.attributes.Int("layer_index"), 0))},
        {"shared_name", std::string(name)}};
    nodes.push_back(MakeBuiltinNode("READ_VARIABLE", {handle, initial_value}, {value}));
    update.inputs.push_back(value);
    assignments.push_back(MakeBuiltinNode("ASSIGN_VARIABLE", {handle, update.outputs[i]}, {}));
  }
  nodes.push_back(std::move(update));
  nodes.append_range(assignments);
  return nodes;
}

}  // namespace

Result<std::vector<Node>> DecomposeNode(Graph& graph, const Node& node) {
  if (node.def == &MakeOpaqueOp() && node.op == "odml.update_kv_cache") return MakeCacheVariablesExplicit(graph, node);
  if (HasIntegersWithoutScale(graph, node)) return ComputeOnStoredIntegers(graph, node);
  return std::vector<Node>();
}

}  // namespace tenon
