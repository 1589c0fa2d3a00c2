#include "core/rewrite/fusion/composites.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "core/rewrite/graph_rewriter.h"
#include "core/rewrite/index_map.h"

namespace tenon {
namespace {

constexpr std::array kAxesAttributes = {"query_axes", "key_axes", "value_axes", "output_axes"};

TensorId AddLastAxisReduction(NodeBuilder& builder, const char* op, TensorId input) {
  return builder.Add(op, {input, builder.AddIntegers(Extents{-1})}, {{"keep_dims", 1}});
}

TensorId AddNormNodes(NodeBuilder& builder, const Node& norm) {
  TensorId x = norm.inputs[0];
  if (norm.op == kLayerNorm) x = builder.Add("SUB", {x, AddLastAxisReduction(builder, "MEAN", x)});
  const TensorId variance = AddLastAxisReduction(builder, "MEAN", builder.Add("SQUARE", {x}));
  const TensorId padded = builder.Add("ADD", {variance, builder.AddScalar(norm.attributes.Float("epsilon"))});
  x = builder.Add("MUL", {x, builder.Add("RSQRT", {padded})});
  if (norm.inputs[1] != kNoTensor) x = builder.Add("MUL", {x, norm.inputs[1]});
  if (norm.op == kLayerNorm && norm.inputs[2] != kNoTensor) x = builder.Add("ADD", {x, norm.inputs[2]});
  return x;
}

// The two halves of the last axis, or its even and odd channels. A table of `pair_count` channels serves as both.
std::array<TensorId, 2> AddChannelPair(NodeBuilder& builder, TensorId input, int64_t pair_count, bool is_interleaved) {
  const Shape shape = builder.shape(input);
  if (shape.empty() || shape.back() == pair_count) return {input, input};
  const auto add_vector = [&](int64_t leading, int64_t last) {
    Extents values(shape.size(), leading);
    values.back() = last;
    return builder.AddIntegers(values);
  };
  const auto add_slice = [&](int64_t index) {
    if (!is_interleaved)
      return builder.Add("SLICE", {input, add_vector(0, index * pair_count), add_vector(-1, pair_count)});
    return builder.Add("STRIDED_SLICE", {input, add_vector(0, index), add_vector(0, 0), add_vector(1, 2)},
                       {{"end_mask", (int64_t{1} << shape.size()) - 1}});
  };
  return {add_slice(0), add_slice(1)};
}

TensorId AddRotaryNodes(NodeBuilder& builder, const Node& rotary) {
  const Shape shape = builder.shape(rotary.inputs[0]);
  const bool is_interleaved = rotary.attributes.Bool("interleaved");
  const auto split = [&](int input) {
    return AddChannelPair(builder, rotary.inputs[input], shape.back().value() / 2, is_interleaved);
  };
  const auto x = split(0);
  const auto cos = split(1);
  const auto sin = split(2);
  const auto rotate = [&](const char* op, int half) {
    return builder.Add(op, {builder.Add("MUL", {x[half], cos[half]}), builder.Add("MUL", {x[1 - half], sin[half]})});
  };
  const std::vector<TensorId> halves = {rotate("SUB", 0), rotate("ADD", 1)};
  if (!is_interleaved) return builder.Add("CONCATENATION", halves, {{"axis", std::ssize(shape) - 1}});
  return builder.AddReshape(builder.Add("PACK", halves, {{"axis", std::ssize(shape)}, {"values_count", 2}}), shape);
}

TensorId AddGatedNodes(NodeBuilder& builder, const Node& gated) {
  const std::string_view activation = gated.attributes.Text("activation");
  TensorId x = gated.inputs[0];
  if (activation == "SILU") {
    x = builder.Add("MUL", {x, builder.Add("LOGISTIC", {x})});
  } else if (activation == "RELU") {
    x = builder.Add("RELU", {x});
  } else {
    x = builder.Add("GELU", {x}, {{"approximate", activation == "GELU_TANH" ? 1 : 0}});
  }
  return gated.inputs[1] == kNoTensor ? x : builder.Add("MUL", {x, gated.inputs[1]});
}

// Converts query-key products into attention weights.
TensorId AddWeightNodes(NodeBuilder& builder, const Node& attention, TensorId scores) {
  const Attributes& attributes = attention.attributes;
  const double cap = attributes.Float("logit_cap");
  const double factor = attributes.Float("scale") / (cap == 0 ? 1 : cap);
  if (factor != 1) scores = builder.Add("MUL", {scores, builder.AddScalar(factor)});
  if (cap != 0) scores = builder.Add("MUL", {builder.Add("TANH", {scores}), builder.AddScalar(cap)});
  const auto select = [&](std::vector<TensorId> inputs) {
    return builder.Add("SELECT_V2", std::move(inputs), {}, DataType::kFloat32);
  };
  if (const TensorId mask = attention.inputs[3]; mask != kNoTensor) {
    scores = builder.type(mask) == DataType::kBool
                 ? select({mask, scores, builder.AddScalar(attributes.Float("masked_score"))})
                 : builder.Add("ADD", {scores, mask});
  }
  const TensorId weights = builder.Add("SOFTMAX", {scores}, {{"beta", 1.0}});
  if (!attributes.Bool("zero_masked_rows")) return weights;
  const TensorId is_masked =
      builder.Add("EQUAL", {scores, builder.AddScalar(-std::numeric_limits<double>::infinity())}, {}, DataType::kBool);
  return select({AddLastAxisReduction(builder, "REDUCE_ALL", is_masked), builder.AddScalar(0), weights});
}

// Multiplies `left` by the key or the value, whose heads are never repeated: the query heads that share one become
// additional rows of `left`. `is_summed_over_channels` is true for the key.
TensorId AddHeadProduct(NodeBuilder& builder, TensorId left, TensorId right, Extents axes,
                        bool is_summed_over_channels) {
  if (axes.empty()) return builder.Add("BATCH_MATMUL", {left, right}, {{"adj_y", is_summed_over_channels ? 1 : 0}});
  const bool is_token_last = axes[2] > axes[3];
  if (is_token_last) std::swap(axes[2], axes[3]);
  right = builder.AddTranspose(right, axes);
  const Attributes attributes = {{"adj_y", is_summed_over_channels != is_token_last ? 1 : 0}};
  const Shape rows = ExpandRank(builder.shape(left), 4);
  const Dim head_count = ExpandRank(builder.shape(right), 4)[1];
  if (head_count == 1 || head_count == rows[1]) return builder.Add("BATCH_MATMUL", {left, right}, attributes);
  left = builder.AddReshape(left, {rows[0], head_count, FloorDiv(rows[1], head_count) * rows[2], rows[3]});
  const TensorId product = builder.Add("BATCH_MATMUL", {left, right}, attributes);
  const Shape folded = ExpandRank(builder.shape(product), 4);
  return builder.AddReshape(product, {folded[0], rows[1], rows[2], folded[3]});
}

TensorId AddAttentionNodes(NodeBuilder& builder, const Node& attention) {
  for (const TensorId input : attention.inputs) builder.AddShapeSource(input);
  const auto get_axes = [&](int index) {
    return ExtentsView(attention.attributes.Ints(kAxesAttributes[index])).Copy();
  };
  const bool has_axes = !get_axes(0).empty();
  const TensorId query = has_axes ? builder.AddTranspose(attention.inputs[0], get_axes(0)) : attention.inputs[0];
  const TensorId scores = AddHeadProduct(builder, query, attention.inputs[1], get_axes(1), true);
  const TensorId weights = AddWeightNodes(builder, attention, scores);
  const TensorId result = AddHeadProduct(builder, weights, attention.inputs[2], get_axes(2), false);
  return has_axes ? builder.AddTranspose(result, InvertPermutation(get_axes(3))) : result;
}

bool IsUngroupedAttention(const Graph& graph, const Node& attention) {
  const Attributes& attributes = attention.attributes;
  if (!attributes.Has("query_axes")) return true;
  return std::ranges::all_of(kAxesAttributes,
                             [&](const char* name) { return std::ranges::is_sorted(attributes.Ints(name)); }) &&
         !attributes.Has("logit_cap") && !attributes.Has("masked_score") && !attributes.Has("zero_masked_rows") &&
         (*graph.tensors[attention.inputs[0]].shape)[1] == (*graph.tensors[attention.inputs[1]].shape)[1];
}

Composite DescribeComposite(const Graph& graph, const Node& fused) {
  if (fused.op != kGroupedAttention || !IsUngroupedAttention(graph, fused))
    return {fused.op, fused.attributes, fused.inputs, fused.outputs};
  return {"tenon.attention", {{"scale", double{fused.attributes.Float("scale")}}}, fused.inputs, fused.outputs};
}

// odml.scaled_dot_product_attention remains one node, for the accelerators that implement it.
std::optional<Composite> DescribeAttentionOperator(const Graph& graph, const Node& node) {
  const auto is_float = [&](TensorId id) { return id == kNoTensor || graph.tensors[id].type == DataType::kFloat32; };
  if (node.op != "odml.scaled_dot_product_attention" || node.composite >= 0 || !IsRankedBuiltin(graph, node) ||
      !std::ranges::all_of(node.inputs, is_float)) {
    return std::nullopt;
  }
  const Dim channel_count = graph.tensors[node.inputs[0]].shape->back();
  const float stored_scale = node.attributes.Float("scale");
  if (stored_scale == 0 && (!channel_count.is_constant() || channel_count == 0)) return std::nullopt;
  Composite composite = {.name = kGroupedAttention, .inputs = node.inputs, .outputs = node.outputs};
  composite.inputs.resize(4, kNoTensor);
  for (const char* name : kAxesAttributes) composite.attributes.Set(name, std::vector<int64_t>{0, 2, 1, 3});
  composite.attributes.Set("scale", stored_scale != 0 ? stored_scale : 1 / std::sqrt(channel_count.value()));
  if (const double cap = node.attributes.Float("logit_cap"); cap != 0)
    composite.attributes.Set("logit_cap", std::abs(cap));
  return composite;
}

void DistributeSources(std::vector<int32_t> sources, const SourceOperators& operators, std::span<Node> nodes) {
  if (sources.empty()) return;
  const int32_t root_source = sources[0];
  std::ranges::sort(sources);
  for (Node& node : nodes) {
    const auto same_operator = std::ranges::find_if(
        sources, [&](int32_t source) { return operators.contains(source) && operators.at(source) == node.op; });
    node.sources = {same_operator == sources.end() ? root_source : *same_operator};
    if (same_operator != sources.end()) sources.erase(same_operator);
  }
  std::erase(sources, nodes.back().sources[0]);
  nodes.back().sources.append_range(sources);
}

}  // namespace

TensorId AddCompositeNodes(NodeBuilder& builder, const Node& fused) {
  if (fused.op == kGroupedAttention) return AddAttentionNodes(builder, fused);
  if (fused.op == kRotaryEmbedding) return AddRotaryNodes(builder, fused);
  return fused.op == kGatedActivation ? AddGatedNodes(builder, fused) : AddNormNodes(builder, fused);
}

SourceOperators ListSourceOperators(const Graph& graph) {
  SourceOperators operators;
  for (const Node& node : graph.nodes) {
    if (!node.sources.empty()) operators.try_emplace(operators.end(), node.sources[0], node.op);
  }
  return operators;
}

void ExpandFusedNodes(Graph& graph, const SourceOperators& source_operators) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const auto label = static_cast<int32_t>(graph.composites.size());
    if (!IsFusedNode(node)) {
      if (std::optional<Composite> composite = DescribeAttentionOperator(graph, node)) {
        graph.composites.push_back(*std::move(composite));
        node.composite = label;
      }
      graph.nodes.push_back(std::move(node));
      continue;
    }
    NodeBuilder builder(graph, node.outputs[0]);
    std::vector<Node> nodes = builder.Finish(AddCompositeNodes(builder, node));
    // The matchers have checked the operands, so only the allocation of a constant can fail.
    if (nodes.empty()) throw std::bad_alloc();
    DistributeSources(node.sources, source_operators, nodes);
    for (Node& member : nodes | std::views::drop(builder.size_node_count())) member.composite = label;
    graph.composites.push_back(DescribeComposite(graph, node));
    graph.nodes.append_range(nodes | std::views::as_rvalue);
  }
}

}  // namespace tenon
