// Fusion rules, for layers that a converter has decomposed into several operators.
#include <algorithm>
#include <cmath>

#include "core/infer/fold.h"
#include "core/ops/op_table.h"
#include "core/rewrite/permutation_chain.h"
#include "core/rewrite/rules.h"

namespace tenon::rules {
namespace {

bool IsFloat(const GraphRewriter& rewriter, TensorId id) { return rewriter.tensor(id).type == DataType::kFloat32; }

// A float constant with one value, or one for each of the last axis's `channels`.
bool IsPerChannel(const Tensor& tensor, int64_t channels) {
  if (!tensor.is_constant() || tensor.type != DataType::kFloat32) return false;
  const int64_t count = ElementCount(tensor.stored_shape);
  return count == 1 || (count == channels && tensor.stored_shape.back() == channels);
}

Result<SharedBytes> SumPerChannel(std::initializer_list<const Tensor*> terms, int64_t channels) {
  std::vector<float> sum(channels);
  for (const Tensor* term : terms) {
    if (!term) continue;
    const std::span<const float> values = GetConstantView(*term).As<float>();
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += values[i % values.size()];
  }
  return SharedBytes::CopyFrom(std::as_bytes(std::span(sum)));
}

// The float layer without an activation that computes `id` for `consumer` alone, perhaps through a reshape. Each row of
// the layer's channels is a row of the consumer's result.
const Node* FindLayer(const GraphRewriter& rewriter, const Node& consumer, TensorId id,
                      std::initializer_list<std::string_view> ops) {
  const Node* reshape = rewriter.FindSingleUseProducer(id, {"RESHAPE", "SQUEEZE", "EXPAND_DIMS"});
  if (reshape && IsReshape(rewriter.graph(), *reshape)) id = reshape->inputs[0];
  const Node* layer = rewriter.FindSingleUseProducer(id, ops);
  if (!layer || HasActivation(*layer) || !IsFloat(rewriter, id)) return nullptr;
  const Shape& shape = rewriter.shape(id);
  const Shape& result = rewriter.shape(consumer.outputs[0]);
  return shape == result || (!shape.empty() && !result.empty() && shape.back() == result.back() &&
                             ElementCount(shape) == ElementCount(result))
             ? layer
             : nullptr;
}

// Replaces `root` by `fused`, a modified copy of the layer that FindLayer returned.
bool ReplaceByLayer(GraphRewriter& rewriter, NodeBuilder& builder, const Node& root, Node fused) {
  if (HasActivation(root)) {
    fused.attributes.Set("fused_activation_function", std::string(root.attributes.Text("fused_activation_function")));
  }
  return rewriter.Replace(builder, builder.AddCopyWithSameShape(std::move(fused)));
}

bool FuseBiasInto(GraphRewriter& rewriter, const Node& add, TensorId sum, TensorId addend) {
  const Node* layer =
      FindLayer(rewriter, add, sum, {"FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"});
  if (!layer || rewriter.shape(sum).empty() || !rewriter.shape(sum).back().is_constant()) return false;
  const bool is_transposed = layer->op == "TRANSPOSE_CONV";
  const size_t position = is_transposed ? 3 : 2;
  const int64_t channels = rewriter.shape(sum).back().value();
  const bool has_bias = layer->inputs.size() > position && layer->inputs[position] != kNoTensor;
  const Tensor* bias = has_bias ? &rewriter.tensor(layer->inputs[position]) : nullptr;
  constexpr int64_t kMaxChannelCount = 1 << 24;
  if (!IsFloat(rewriter, layer->inputs[is_transposed ? 2 : 0]) || channels == 0 || channels > kMaxChannelCount ||
      !IsPerChannel(rewriter.tensor(addend), channels) || (bias && !IsPerChannel(*bias, channels))) {
    return false;
  }
  Result<SharedBytes> total = SumPerChannel({bias, &rewriter.tensor(addend)}, channels);
  if (!total.ok()) return false;
  Node fused = *layer;
  fused.inputs.resize(position + 1);
  fused.inputs[position] = rewriter.AddConstant(DataType::kFloat32, Extents{channels}, *std::move(total));
  NodeBuilder builder = rewriter.MakeBuilder();
  return ReplaceByLayer(rewriter, builder, add, std::move(fused));
}

// A copy of the float constant `id` whose values are multiplied by `factors`, which advance every `run_length` values.
TensorId AddScaledConstant(GraphRewriter& rewriter, TensorId id, std::span<const float> factors, size_t run_length) {
  const TensorView stored = GetConstantView(rewriter.tensor(id));
  const std::span<const float> values = stored.As<float>();
  HostBuffer buffer;
  if (!buffer.Reserve(stored.bytes()).ok()) return kNoTensor;
  auto* const scaled = reinterpret_cast<float*>(buffer.data());
  for (size_t first = 0; first < values.size(); first += run_length) {
    const float factor = factors[first / run_length % factors.size()];
    for (size_t i = first; i < first + run_length; ++i) scaled[i] = values[i] * factor;
  }
  return rewriter.AddConstant(DataType::kFloat32, stored.shape.Copy(), SharedBytes(buffer, stored.bytes()));
}

bool FuseScaleInto(GraphRewriter& rewriter, const Node& multiply, TensorId product, TensorId scale) {
  const Node* layer = FindLayer(rewriter, multiply, product, {"FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D"});
  if (!layer || rewriter.shape(product).empty()) return false;
  const Tensor& filter = rewriter.tensor(layer->inputs[1]);
  const int64_t channels = rewriter.shape(layer->outputs[0]).back().value();
  const bool has_bias = layer->inputs.size() > 2 && layer->inputs[2] != kNoTensor;
  // A scalar factor is left for the composite that follows, which absorbs it without a copy of the filter.
  if (!filter.is_constant() || filter.type != DataType::kFloat32 || rewriter.use_count(layer->inputs[1]) != 1 ||
      channels < 2 || filter.data.size() == 0 || !IsPerChannel(rewriter.tensor(scale), channels) ||
      ElementCount(rewriter.tensor(scale).stored_shape) != channels ||
      (has_bias && (!IsPerChannel(rewriter.tensor(layer->inputs[2]), channels) ||
                    ElementCount(rewriter.tensor(layer->inputs[2]).stored_shape) != channels))) {
    return false;
  }
  // The scaled filter is a copy, which costs load time and memory. A large one is repaid only by a larger output.
  constexpr int64_t kMaxSmallFilterCount = 1 << 18;
  if (!ProvablyAtMost(ElementCount(filter.stored_shape),
                      Max(kMaxSmallFilterCount, ElementCount(rewriter.shape(product)))))
    return false;
  const std::span<const float> factors = GetConstantView(rewriter.tensor(scale)).As<float>();
  constexpr float kMaxFactor = 1 << 16;  // Keeps the scaled filter and the partial sums far from overflow.
  if (!std::ranges::all_of(factors, [](float factor) { return std::abs(factor) <= kMaxFactor; })) return false;
  const size_t run_length = layer->op == "DEPTHWISE_CONV_2D" ? 1 : ElementCount(filter.stored_shape) / channels;
  Node fused = *layer;
  fused.inputs[1] = AddScaledConstant(rewriter, layer->inputs[1], factors, run_length);
  if (has_bias) fused.inputs[2] = AddScaledConstant(rewriter, layer->inputs[2], factors, 1);
  if (fused.inputs[1] == kNoTensor || (has_bias && fused.inputs[2] == kNoTensor)) return false;
  NodeBuilder builder = rewriter.MakeBuilder();
  return ReplaceByLayer(rewriter, builder, multiply, std::move(fused));
}

// Gives a FULLY_CONNECTED the shape of the sum that it is added to, by reshaping its input instead of its output.
bool AlignDenseOperand(GraphRewriter& rewriter, const Node& add, size_t position) {
  const Node* dense = FindLayer(rewriter, add, add.inputs[position], {"FULLY_CONNECTED"});
  Shape shape = rewriter.shape(add.outputs[0]);
  if (!dense || rewriter.shape(dense->outputs[0]) == shape || rewriter.shape(add.inputs[1 - position]) != shape)
    return false;
  shape.back() = rewriter.shape(dense->inputs[1])[1];
  if (ElementCount(shape) != ElementCount(rewriter.shape(dense->inputs[0]))) return false;
  NodeBuilder builder = rewriter.MakeBuilder();
  Node aligned = *dense;
  aligned.inputs[0] = builder.AddReshape(dense->inputs[0], shape);
  aligned.attributes.Set("keep_num_dims", 1);
  Node sum = add;
  sum.inputs[position] = builder.AddCopy(std::move(aligned));
  return rewriter.Replace(builder, builder.AddCopy(std::move(sum)));
}

// Matches relu(x) + `negative_term`, which is slope * -relu(-x) or -slope * relu(-x).
bool FusePreluBranches(GraphRewriter& rewriter, const Node& add, TensorId positive_term, TensorId negative_term) {
  const Node* positive_relu = rewriter.FindSingleUseProducer(positive_term, {"RELU"});
  const Node* multiply = rewriter.FindSingleUseProducer(negative_term, {"MUL"});
  if (!positive_relu || !multiply || HasActivation(*multiply) || !IsFloat(rewriter, positive_relu->inputs[0]))
    return false;
  const size_t constant = rewriter.tensor(multiply->inputs[0]).is_constant() ? 0 : 1;
  TensorId slope = multiply->inputs[constant];
  const Node* outer_negation = rewriter.FindSingleUseProducer(multiply->inputs[1 - constant], {"NEG"});
  const Node* negative_relu = rewriter.FindSingleUseProducer(
      outer_negation ? outer_negation->inputs[0] : multiply->inputs[1 - constant], {"RELU"});
  const Node* inner_negation =
      negative_relu ? rewriter.FindSingleUseProducer(negative_relu->inputs[0], {"NEG"}) : nullptr;
  if (!inner_negation || inner_negation->inputs[0] != positive_relu->inputs[0] ||
      !rewriter.tensor(slope).is_constant() || !IsFloat(rewriter, slope))
    return false;

  Patch patch = {.absorbed = {positive_relu, inner_negation, negative_relu, multiply}};
  if (outer_negation) {
    patch.absorbed.push_back(outer_negation);
  } else {
    const TensorView stored = GetConstantView(rewriter.tensor(slope));
    std::vector<float> negated(stored.count());
    std::ranges::transform(stored.As<float>(), negated.begin(), std::negate());
    Result<SharedBytes> bytes = SharedBytes::CopyFrom(std::as_bytes(std::span(negated)));
    if (!bytes.ok()) return false;
    slope = rewriter.AddConstant(DataType::kFloat32, stored.shape.Copy(), *std::move(bytes));
  }
  patch.nodes.push_back({.op = "PRELU", .inputs = {positive_relu->inputs[0], slope}, .outputs = add.outputs});
  patch.nodes.back().def = OpTable::Builtins().Find("PRELU");
  return rewriter.Apply(std::move(patch));
}

}  // namespace

// Converters flatten a dense layer's input to rows, and reshape its output back.
bool KeepDenseDims(GraphRewriter& rewriter, const Node& root) {
  const Node* dense =
      root.op == "RESHAPE" ? rewriter.FindSingleUseProducer(root.inputs[0], {"FULLY_CONNECTED"}) : nullptr;
  if (!dense || rewriter.shape(root.outputs[0]).empty()) return false;
  const Tensor& result = rewriter.tensor(root.outputs[0]);
  const auto& quantization = rewriter.tensor(root.inputs[0]).quantization;
  if (quantization && (!result.quantization || *quantization != *result.quantization)) return false;
  // Unless the element counts are provably equal, the reshape must stay to check them.
  if (ElementCount(rewriter.shape(root.inputs[0])) != ElementCount(*result.shape)) return false;

  const Dim count = ElementCount(rewriter.shape(dense->inputs[0]));
  return std::ranges::any_of(rewriter.GetViews(dense->inputs[0]), [&](TensorId view) {
    Node fused = CopyWithOperands(*dense, view, root.outputs[0]);
    fused.attributes.Set("keep_num_dims", 1);
    const Shape& shape = rewriter.shape(view);
    return !shape.empty() && shape.back() == rewriter.shape(dense->inputs[1])[1] && ElementCount(shape) == count &&
           rewriter.Apply({{fused}});
  });
}

bool FuseBias(GraphRewriter& rewriter, const Node& root) {
  return root.op == "ADD" && (FuseBiasInto(rewriter, root, root.inputs[0], root.inputs[1]) ||
                              FuseBiasInto(rewriter, root, root.inputs[1], root.inputs[0]));
}

bool FuseChannelScale(GraphRewriter& rewriter, const Node& root) {
  return root.op == "MUL" && (FuseScaleInto(rewriter, root, root.inputs[0], root.inputs[1]) ||
                              FuseScaleInto(rewriter, root, root.inputs[1], root.inputs[0]));
}

// tenon.convolution_add requires the layer's result to have the shape of the sum.
bool AlignDenseWithAddend(GraphRewriter& rewriter, const Node& root) {
  return root.op == "ADD" && (AlignDenseOperand(rewriter, root, 0) || AlignDenseOperand(rewriter, root, 1));
}

bool FuseActivation(GraphRewriter& rewriter, const Node& root) {
  if (root.op != "RELU" && root.op != "RELU6" && root.op != "RELU_N1_TO_1") return false;
  const Node* layer =
      FindLayer(rewriter, root, root.inputs[0],
                {"FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "ADD", "SUB", "MUL"});
  if (!layer || !IsFloat(rewriter, root.outputs[0])) return false;
  Node fused = *layer;
  fused.attributes.Set("fused_activation_function", root.op);
  NodeBuilder builder = rewriter.MakeBuilder();
  return ReplaceByLayer(rewriter, builder, root, std::move(fused));
}

// Keras writes PRELU as five or six operators, and converters do not always fuse them.
bool FusePrelu(GraphRewriter& rewriter, const Node& root) {
  return root.op == "ADD" && !HasActivation(root) && IsFloat(rewriter, root.outputs[0]) &&
         (FusePreluBranches(rewriter, root, root.inputs[0], root.inputs[1]) ||
          FusePreluBranches(rewriter, root, root.inputs[1], root.inputs[0]));
}

}  // namespace tenon::rules
