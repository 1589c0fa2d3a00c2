#include "core/rewrite/axis_operands.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "core/infer/fold.h"
#include "core/rewrite/fusion/composites.h"
#include "core/rewrite/index_map.h"
#include "core/rewrite/rules.h"

namespace tenon {
namespace {

bool IsElementwise(std::string_view op) {
  static constexpr auto kOps =
      std::to_array<std::string_view>({"ABS",         "ADD",           "CAST",       "CEIL",
                                       "COS",         "DEQUANTIZE",    "DIV",        "ELU",
                                       "EXP",         "FLOOR",         "GELU",       "HARD_SWISH",
                                       "LEAKY_RELU",  "LOG",           "LOGISTIC",   "MAXIMUM",
                                       "MINIMUM",     "MUL",           "NEG",        "POW",
                                       "PRELU",       "QUANTIZE",      "RELU",       "RELU6",
                                       "RELU_0_TO_1", "RELU_N1_TO_1",  "ROUND",      "RSQRT",
                                       "SIN",         "SQRT",          "SQUARE",     "SQUARED_DIFFERENCE",
                                       "SUB",         "TANH",          "EQUAL",      "NOT_EQUAL",
                                       "GREATER",     "GREATER_EQUAL", "LESS",       "LESS_EQUAL",
                                       "LOGICAL_AND", "LOGICAL_NOT",   "LOGICAL_OR", "SELECT_V2"});
  return std::ranges::contains(kOps, op);
}

bool IsReduction(std::string_view op) {
  return op == "MEAN" || op == "SUM" || op == "REDUCE_MAX" || op == "REDUCE_MIN";
}

// True if each operand but the first is a constant with one row for each axis.
bool HasConstantAxisRows(const Graph& graph, const Node& node, size_t operand_count) {
  const int64_t rank = std::ssize(*graph.tensors[node.inputs[0]].shape);
  return std::ranges::all_of(node.inputs | std::views::drop(1) | std::views::take(operand_count), [&](TensorId id) {
    const Tensor& operand = graph.tensors[id];
    return operand.is_constant() && !operand.stored_shape.empty() && operand.stored_shape[0] == rank;
  });
}

size_t CountAxisRowOperands(std::string_view op) {
  if (op == "PAD" || op == "PADV2" || op == "MIRROR_PAD") return 1;
  if (op == "SLICE") return 2;
  return op == "STRIDED_SLICE" ? 3 : 0;
}

TensorId AddPermutedRows(const Graph& graph, NodeBuilder& builder, TensorId constant, ExtentsView permutation) {
  const TensorView rows = GetConstantView(graph.tensors[constant]);
  const int64_t row_size = rows.count() / rows.shape[0];
  Extents values;
  for (const int64_t axis : permutation) {
    for (int64_t i = 0; i < row_size; ++i) values.push_back(GetIntegerAt(rows, axis * row_size + i));
  }
  return builder.AddIntegers(values, rows.shape.Copy());
}

}  // namespace

std::optional<AxisBehavior> GetAxisBehavior(const Graph& graph, const Node& node) {
  const AxisBehavior all_inputs = {.data_input_count = node.inputs.size()};
  const AxisBehavior first_input = {.data_input_count = 1};
  if (IsFusedNode(node)) {
    if (node.op == kGatedActivation) return all_inputs;
    if (node.op == kGroupedAttention) return std::nullopt;
    return AxisBehavior{.data_input_count = node.op == kRotaryEmbedding ? size_t{3} : 1, .keeps_last_axis = true};
  }
  if (node.composite >= 0 || !IsRankedBuiltin(graph, node)) return std::nullopt;
  if (IsElementwise(node.op) || node.op == "CONCATENATION") return all_inputs;
  if (node.op == "SOFTMAX") return AxisBehavior{.data_input_count = 1, .keeps_last_axis = true};
  const auto is_constant = [&](size_t input) { return graph.tensors[node.inputs[input]].is_constant(); };
  if (IsReduction(node.op) && is_constant(1)) return first_input;
  if (node.op == "SPLIT" && is_constant(0)) return AxisBehavior{.first_data_input = 1, .data_input_count = 1};
  if (node.op == "SPLIT_V" && is_constant(1) && is_constant(2)) return first_input;
  const size_t row_operand_count = CountAxisRowOperands(node.op);
  if (row_operand_count == 0 || !HasConstantAxisRows(graph, node, row_operand_count)) return std::nullopt;
  for (const char* mask : {"ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
    if (node.attributes.Int(mask) != 0) return std::nullopt;
  }
  return first_input;
}

void PermuteAxisOperands(const Graph& graph, NodeBuilder& builder, Node& node, ExtentsView permutation) {
  const Extents positions = InvertPermutation(permutation);
  const auto get_moved_axes = [&](const char* name) {
    Extents axes = rules::GetResolvedAttribute(node, name).Copy();
    for (int64_t& axis : axes) axis = positions[axis];
    return axes;
  };
  if (node.op == "CONCATENATION") node.attributes.Set("axis", get_moved_axes("axis")[0]);
  if (node.op == "SPLIT" || node.op == "SPLIT_V")
    node.inputs[node.op == "SPLIT" ? 0 : 2] = builder.AddIntegers(get_moved_axes("axis"));
  if (IsReduction(node.op)) {
    node.inputs[1] = builder.AddIntegers(get_moved_axes("axes"));
    node.attributes.Set("keep_dims", 1);
  }
  for (size_t input = 1; input <= CountAxisRowOperands(node.op); ++input)
    node.inputs[input] = AddPermutedRows(graph, builder, node.inputs[input], permutation);
  if (node.op != "STRIDED_SLICE") return;
  for (const char* name : {"begin_mask", "end_mask"}) {
    int64_t mask = 0;
    for (const auto [position, axis] : std::views::enumerate(permutation))
      mask |= (node.attributes.Int(name) >> axis & 1) << position;
    node.attributes.Set(name, mask);
  }
}

Shape GetFullRankShape(const Graph& graph, const Node& node, TensorId output) {
  if (!IsReduction(node.op)) return *graph.tensors[output].shape;
  Shape shape = *graph.tensors[node.inputs[0]].shape;
  for (const int64_t axis : rules::GetResolvedAttribute(node, "axes")) shape[axis] = 1;
  return shape;
}

}  // namespace tenon
