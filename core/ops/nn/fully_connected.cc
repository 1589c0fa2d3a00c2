// FULLY_CONNECTED multiplies each row of its input by weights of shape [outputs, inputs]. A4W2_FULLY_CONNECTED is the
// loader's name for one with a quant_spec: 4-bit activations and 2-bit weights.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/ops/support/activation.h"
#include "core/ops/support/dynamic_range.h"
#include "core/ops/support/weights.h"

namespace tenon::ops {
namespace {

enum : uint8_t { kFcInput, kFcWeights, kFcBias };

// The input is flattened into rows of `row_size` elements, whatever its shape.
Result<Dim> CountRows(const ShapeContext& op, const Dim& row_size) {
  const Shape& input = op.shape(kFcInput);
  if (!input.empty() && input.back() == row_size) return ElementCount(Shape(input.begin(), input.end() - 1));
  const Dim count = ElementCount(input);
  if (row_size == 0 || ProvablyDifferent(FloorMod(count, row_size), 0)) {
    return MakeInvalidInputError("{}: expected whole rows of {} values, to match the weights", op.Describe(kFcInput),
                                 row_size.ToString());
  }
  return FloorDiv(count, row_size);
}

Status InferFullyConnected(ShapeContext& op) {
  TENON_TRY(op.RequireRank(kFcWeights, 2));
  const Dim& outputs = op.shape(kFcWeights)[0];
  const Dim& inputs = op.shape(kFcWeights)[1];
  TENON_TRY(RequirePerChannel(op, kFcBias, outputs));
  if (!op.attributes().Bool("keep_num_dims")) {
    TENON_ASSIGN(const Dim rows, CountRows(op, inputs));
    op.SetOutput(0, {rows, outputs});
    return {};
  }
  TENON_TRY(op.RequireRankAtLeast(kFcInput, 1));
  TENON_TRY(op.RequireDim(kFcInput, op.rank(kFcInput) - 1, inputs, "to match the weights"));
  Shape output = op.shape(kFcInput);
  output.back() = outputs;
  op.SetOutput(0, std::move(output));
  return {};
}

Status EvaluateFullyConnected(KernelContext& op) {
  const ExtentsView weights = op.input(kFcWeights).shape;
  std::span<const float> input = GetFloats(op, kFcInput);
  if (GetDynamicRangeQuantization(op, kFcWeights) &&
      GetQuantizationScheme(op.attributes()) == QuantizationScheme::kAsymmetric) {
    TENON_ASSIGN(input, RoundActivations(op, weights[1]));
  }
  const std::span<float> sums = InitializeWithBias(op, kFcBias);
  AccumulateWeightedRows(op, {input.data(), std::ssize(sums) / weights[0], weights[1]}, kFcWeights, sums);
  Activate(GetActivation(op.attributes()), sums);
  return {};
}

constexpr int64_t kA4w2BlockSize = 32;

Status InferA4w2FullyConnected(ShapeContext& op) {
  TENON_TRY(InferFullyConnected(op));
  const Tensor& weights = op.input_tensor(kFcWeights);
  const Quantization* quantization = weights.quantization.get();
  const auto is_zero = [](int32_t zero_point) { return zero_point == 0; };
  if (weights.type != DataType::kInt2 || quantization->block_size > 0 || quantization->axis != 0 ||
      !std::ranges::all_of(quantization->zero_points, is_zero) ||
      ProvablyDifferent(FloorMod(op.shape(kFcWeights)[1], kA4w2BlockSize), 0)) {
    return MakeInvalidModelError(
        "quant_spec needs symmetric per-channel int2 weights whose rows are a multiple of {} long", kA4w2BlockSize);
  }
  return {};
}

// Rounds a block to int4 with a scale that is a power of two. `dilation` lets the largest value exceed 7 steps.
void RoundBlockToInt4(std::span<const float> values, float dilation, std::span<float> rounded) {
  float max_magnitude = 0;
  for (const float value : values) max_magnitude = std::max(max_magnitude, std::abs(value));
  const float min_scale = max_magnitude / (7 + dilation);
  const float scale = min_scale > 0 ? std::exp2(std::ceil(std::log2(min_scale))) : 1;
  std::ranges::transform(values, rounded.begin(),
                         [=](float value) { return scale * std::clamp(std::nearbyint(value / scale), -8.0F, 7.0F); });
}

Status EvaluateA4w2FullyConnected(KernelContext& op) {
  const int64_t channel_count = op.input(kFcWeights).shape[0];
  const int64_t row_size = op.input(kFcWeights).shape[1];
  const std::span<const float> input = GetFloats(op, kFcInput);
  TENON_ASSIGN(const std::span<float> rounded, op.Scratch<float>(std::ssize(input)));
  const float dilation = op.attributes().Float("act_dilation");
  for (int64_t first = 0; first < std::ssize(input); first += kA4w2BlockSize) {
    RoundBlockToInt4(input.subspan(first, kA4w2BlockSize), dilation, rounded.subspan(first, kA4w2BlockSize));
  }
  const std::span<float> sums = InitializeWithBias(op, kFcBias);
  const int64_t row_count = std::ssize(sums) / channel_count;
  AccumulateWeightedRows(op, {rounded.data(), row_count, row_size}, kFcWeights, sums);

  // Centered weights are half a step above their stored values.
  const bool is_centered = op.attributes().Text("quant_spec").starts_with("cint2");
  const std::vector<float>& scales = op.graph().tensors[op.node().inputs[kFcWeights]].quantization->scales;
  for (int64_t row = 0; is_centered && row < row_count; ++row) {
    const std::span<const float> values = rounded.subspan(row * row_size, row_size);
    const auto half_sum = static_cast<float>(std::accumulate(values.begin(), values.end(), 0.0) / 2);
    for (int64_t channel = 0; channel < channel_count; ++channel) {
      sums[row * channel_count + channel] += half_sum * scales[channel % scales.size()];
    }
  }
  Activate(GetActivation(op.attributes()), sums);
  return {};
}

}  // namespace

void DefineFullyConnected(OpTable& table) {
  table.Add({.name = "FULLY_CONNECTED",
             .types = kRealTypes,
             .inputs = {Data("input"), Real("weights"), Bias()},
             .outputs = {Real("output")},  // An 8-bit input may give 16 bits.
             .infer = InferFullyConnected,
             .evaluate = EvaluateFullyConnected});
  table.Add({.name = "A4W2_FULLY_CONNECTED",
             .types = kF32,
             .inputs = {Data("input"), Real("weights"), Data("bias").Optional()},
             .outputs = {Data("output")},
             .infer = InferA4w2FullyConnected,
             .evaluate = EvaluateA4w2FullyConnected});
}

}  // namespace tenon::ops
