#include "core/ops/support/dynamic_range.h"

#include <algorithm>
#include <cmath>

#include "core/base/copy.h"
#include "core/ops/support/vector_math.h"

namespace tenon::ops {

const Quantization* GetDynamicRangeQuantization(const KernelContext& op, int weights) {
  if (!op.has_input(weights) || !kF32.Contains(op.graph().tensors[op.node().inputs[0]])) return nullptr;
  const Tensor& tensor = op.graph().tensors[op.node().inputs[weights]];
  return (kQuantized | kPackedQuantized).Contains(tensor) ? tensor.quantization.get() : nullptr;
}

QuantizationScheme GetQuantizationScheme(const Attributes& attributes) {
  return attributes.Bool("asymmetric_quantize_inputs") ? QuantizationScheme::kAsymmetric
                                                       : QuantizationScheme::kSymmetric;
}

void RoundToEightBits(QuantizationScheme scheme, std::span<const float> values, std::span<float> rounded) {
  float low = 0;
  float high = 0;
  for (const float value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  if (scheme == QuantizationScheme::kSymmetric) {
    high = std::max(high, -low);
    low = -high;
  }
  const float steps = scheme == QuantizationScheme::kSymmetric ? 254 : 255;
  const float scale = (high - low) / steps;
  if (!std::isnormal(scale)) {
    CopyAll(values, rounded.begin());
    return;
  }
  const float lowest = std::round(low / scale);
  std::ranges::transform(values, rounded.begin(), [inverse = 1 / scale](float value) { return value * inverse; });
  vector_math::Round(rounded, rounded);
  for (float& level : rounded) level = scale * std::clamp(level, lowest, lowest + steps);
}

Result<std::span<const float>> RoundActivations(const KernelContext& op, int64_t run_size) {
  const std::span<const float> values = op.input(0).As<float>();
  if (values.empty()) return values;
  TENON_ASSIGN(const std::span<float> rounded, op.Scratch<float>(std::ssize(values)));
  op.threads().ForRanges(std::ssize(values) / run_size, run_size, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * run_size; first < end * run_size; first += run_size)
      RoundToEightBits(QuantizationScheme::kAsymmetric, values.subspan(first, run_size),
                       rounded.subspan(first, run_size));
  });
  return std::span<const float>(rounded);
}

}  // namespace tenon::ops
