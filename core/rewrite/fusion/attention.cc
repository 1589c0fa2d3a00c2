// Replaces matched attention by a fused node.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "core/rewrite/fusion/attention_layout.h"
#include "core/rewrite/fusion/composites.h"
#include "core/rewrite/permutation_chain.h"
#include "core/rewrite/rules.h"

namespace tenon::fusion {
namespace {

const std::vector<int64_t> kHeadMajorAxes = {0, 1, 2, 3};

// Reshapes the operand without the first `dropped_axis_count` axes, which have extent 1. Transposes it if it must be.
TensorId AddOperand(NodeBuilder& builder, const AttentionOperand& operand, size_t dropped_axis_count) {
  const Shape& stored = operand.stored_shape;
  const TensorId reshaped =
      builder.AddReshape(operand.source, Shape(stored.begin() + dropped_axis_count, stored.end()));
  return operand.needs_transpose ? builder.AddTranspose(reshaped, operand.axes) : reshaped;
}

// Returns the composite's one mask, given a tensor for each of the pattern's masks.
TensorId AddCombinedMask(NodeBuilder& builder, const AttentionPattern& pattern, const std::vector<TensorId>& tensors,
                         Attributes& attributes) {
  TensorId combined = kNoTensor;
  for (const auto& [mask, tensor] : std::views::reverse(std::views::zip(pattern.masks, tensors))) {
    const bool is_selection = builder.type(tensor) == DataType::kBool;
    TensorId term = tensor;
    if (is_selection) {
      attributes.Set("masked_score", mask.masked_score);
      if (mask.is_inverted) term = builder.Add("LOGICAL_NOT", {tensor});
    } else if (mask.factor != 1) {
      term = builder.Add("MUL", {tensor, builder.AddScalar(mask.factor)});
    }
    combined = combined == kNoTensor ? term : builder.Add(is_selection ? "LOGICAL_AND" : "ADD", {combined, term});
  }
  return combined;
}

// True if tenon.attention can express the pattern's masks and softmax.
bool HasBasicWeights(const GraphRewriter& rewriter, const AttentionPattern& pattern) {
  return pattern.logit_cap == 0 && !pattern.zeroes_masked_rows &&
         (pattern.masks.empty() || IsFloat32(rewriter, pattern.masks[0].tensor));
}

// The number of leading axes to omit, so that basic attention of rank 2 or 3 needs no reshapes.
size_t CountDroppedAxes(const GraphRewriter& rewriter, const AttentionPattern& pattern, const AttentionLayout& layout) {
  const size_t rank = rewriter.shape(pattern.softmax->inputs[0]).size();
  if (rank < 2 || rank >= 4 || !HasBasicWeights(rewriter, pattern)) return 0;
  const auto is_head_major = [](const AttentionOperand* operand) { return std::ranges::is_sorted(operand->axes); };
  const bool is_basic = std::ranges::all_of(std::array{&layout.query, &layout.key, &layout.value}, is_head_major) &&
                        std::ranges::none_of(layout.masks, &AttentionOperand::needs_transpose) &&
                        layout.key.stored_shape[1] == layout.result_shape[1] &&
                        ElementCount(Shape(layout.result_shape.begin(), layout.result_shape.end() - rank)) == 1;
  return is_basic ? 4 - rank : 0;
}

// Returns kNoTensor if the scale is out of range, or if the canonical spelling needs sizes that cannot be computed.
TensorId AddAttention(NodeBuilder& builder, const AttentionPattern& pattern, Node fused,
                      const std::vector<TensorId>& masks, double scale, const Shape& result_shape) {
  if (!std::isnormal(static_cast<float>(scale))) return kNoTensor;
  fused.op = kGroupedAttention;
  fused.attributes.Set("scale", scale);
  if (pattern.logit_cap != 0) fused.attributes.Set("logit_cap", pattern.logit_cap);
  if (pattern.zeroes_masked_rows) fused.attributes.Set("zero_masked_rows", 1);
  fused.inputs.push_back(AddCombinedMask(builder, pattern, masks, fused.attributes));
  const TensorId result = builder.AddFusedNode(fused.op, fused.inputs, fused.attributes, result_shape);
  const auto is_static = [&](TensorId id) { return id == kNoTensor || IsConstant(builder.shape(id)); };
  if (std::ranges::all_of(fused.inputs, is_static)) return result;
  return builder.CanBuild([&](NodeBuilder& trial) { AddCompositeNodes(trial, fused); }) ? result : kNoTensor;
}

bool ReplaceWithLayout(GraphRewriter& rewriter, const AttentionPattern& pattern, const AttentionLayout& layout) {
  const size_t dropped_axis_count = CountDroppedAxes(rewriter, pattern, layout);
  NodeBuilder builder = rewriter.MakeBuilder();
  const std::array operands = {&layout.query, &layout.key, &layout.value};
  for (const AttentionOperand* operand : operands) builder.AddShapeSource(operand->source);
  Node fused;
  for (const auto [operand, name] : std::views::zip(operands, std::array{"query_axes", "key_axes", "value_axes"})) {
    fused.inputs.push_back(AddOperand(builder, *operand, dropped_axis_count));
    if (dropped_axis_count > 0) continue;
    fused.attributes.Set(
        name, operand->needs_transpose ? kHeadMajorAxes : std::vector(operand->axes.begin(), operand->axes.end()));
  }
  if (dropped_axis_count == 0) fused.attributes.Set("output_axes", kHeadMajorAxes);
  std::vector<TensorId> masks;
  for (const AttentionOperand& mask : layout.masks) {
    const Shape source = builder.shape(mask.source);
    const bool is_aligned = !mask.needs_transpose && source.size() + dropped_axis_count <= 4 &&
                            ExpandRank(source, 4) == ExpandRank(mask.stored_shape, 4);
    masks.push_back(is_aligned ? mask.source : AddOperand(builder, mask, dropped_axis_count));
  }
  TensorId result =
      AddAttention(builder, pattern, std::move(fused), masks, pattern.scale * layout.query.scale * layout.key.scale,
                   Shape(layout.result_shape.begin() + dropped_axis_count, layout.result_shape.end()));
  if (result == kNoTensor) return false;
  if (layout.value.scale != 1) result = builder.Add("MUL", {result, builder.AddScalar(layout.value.scale)});
  if (pattern.weights_position == 1) {  // The file's product is the transpose of the result.
    const Shape shape = builder.shape(pattern.value_product->outputs[0]);
    Extents swap(shape.size());
    std::iota(swap.begin(), swap.end(), 0);
    std::swap(swap.end()[-2], swap.back());
    result = builder.AddTranspose(builder.AddReshape(result, PermuteShape(shape, swap)), swap);
  }
  return rewriter.Replace(builder, result);
}

// tenon.attention accepts any rank and any broadcast, so it needs no proof about sizes.
bool ReplaceWithSameOperands(GraphRewriter& rewriter, const AttentionPattern& pattern) {
  const Node& scores = *pattern.score_product;
  const Node& values = *pattern.value_product;
  if (!HasDirectScores(rewriter, pattern) || !HasBasicWeights(rewriter, pattern) || scores.attributes.Bool("adj_x") ||
      !scores.attributes.Bool("adj_y") || values.attributes.Bool("adj_y")) {
    return false;
  }
  NodeBuilder builder = rewriter.MakeBuilder();
  const auto masks = pattern.masks | std::views::transform(&AttentionMask::tensor) | std::ranges::to<std::vector>();
  const TensorId result =
      AddAttention(builder, pattern, {.inputs = {scores.inputs[0], scores.inputs[1], values.inputs[1]}}, masks,
                   pattern.scale, builder.shape(values.outputs[0]));
  return result != kNoTensor && rewriter.Replace(builder, result);
}

}  // namespace
}  // namespace tenon::fusion

namespace tenon::rules {

bool FuseAttention(GraphRewriter& rewriter, const Node& root) {
  using namespace fusion;
  const std::optional<AttentionPattern> pattern = MatchAttentionPattern(rewriter, root);
  if (!pattern) return false;
  const std::optional<AttentionLayout> layout = FindAttentionLayout(rewriter, *pattern);
  return (layout && ReplaceWithLayout(rewriter, *pattern, *layout)) || ReplaceWithSameOperands(rewriter, *pattern);
}

bool FuseTransposeIntoAttention(GraphRewriter& rewriter, const Node& root) {
  if (root.op != "TRANSPOSE") return false;
  const PermutationChain chain = TracePermutations(rewriter.graph(), root.outputs[0], [&](TensorId id) {
    return id == root.outputs[0] || rewriter.use_count(id) == 1 ? rewriter.FindProducer(id) : nullptr;
  });
  const Node* attention = rewriter.FindFusedProducer(chain.source, kGroupedAttention);
  if (!attention || !attention->attributes.Has("output_axes") || rewriter.use_count(chain.source) != 1 ||
      IsIdentity(chain.map)) {
    return false;
  }
  const Shape stored = rewriter.shape(chain.source);
  Extents permutation = {0, 1, 2, 3};
  while (std::next_permutation(permutation.begin(), permutation.end() - 1)) {
    if (Coalesce(MakeTransposeMap(stored, permutation)) != chain.map) continue;
    const Extents positions = InvertPermutation(permutation);
    std::vector<int64_t> axes;
    for (const int64_t axis : attention->attributes.Ints("output_axes")) axes.push_back(positions[axis]);
    Attributes attributes = attention->attributes;
    attributes.Set("output_axes", std::move(axes));
    NodeBuilder builder = rewriter.MakeBuilder();
    return rewriter.Replace(builder, builder.AddFusedNode(kGroupedAttention, attention->inputs, std::move(attributes),
                                                          PermuteShape(stored, permutation)));
  }
  return false;
}

}  // namespace tenon::rules
