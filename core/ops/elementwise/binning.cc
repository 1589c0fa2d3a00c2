// Binning: BUCKETIZE returns each value's bin index, and FAKE_QUANT the bin's center.
#include <algorithm>
#include <cmath>

#include "core/ops/elementwise/unary_op.h"
#include "core/ops/support/type_list.h"

namespace tenon::ops {
namespace {

using BucketizeTypes = WideNumbers::With<double>;

Status InferBucketize(ShapeContext& op) {
  if (!std::ranges::is_sorted(op.attributes().Floats("boundaries"))) {
    return MakeInvalidModelError("option boundaries must be in ascending order");
  }
  return InferSameShape(op);
}

// Counts the boundaries that are at most the value.
Status EvaluateBucketize(KernelContext& op) {
  const std::span<const double> boundaries = op.attributes().Floats("boundaries");
  return BucketizeTypes::Dispatch(op.input(0).type, [&]<class T>() {
    const auto bucket = [=](T x) {
      // Only a long double holds every int64 exactly.
      const auto value = static_cast<std::conditional_t<std::same_as<T, int64_t>, long double, double>>(x);
      return static_cast<int32_t>(std::upper_bound(boundaries.begin(), boundaries.end(), value) - boundaries.begin());
    };
    return MapElements<T>(op, bucket, 16);
  });
}

Status InferFakeQuant(ShapeContext& op) {
  const int64_t bits = op.attributes().Int("num_bits");
  const float min = op.attributes().Float("min");
  const float max = op.attributes().Float("max");
  if (bits < 2 || bits > 16) return MakeInvalidModelError("option num_bits is {}, but must be from 2 to 16", bits);
  if (min >= max || !std::isfinite(max - min)) {
    return MakeInvalidModelError("options min and max are {} and {}, but must be finite and ascending", min, max);
  }
  return InferSameShape(op);
}

Status EvaluateFakeQuant(KernelContext& op) {
  const Attributes& options = op.attributes();
  const auto steps = static_cast<float>((1 << options.Int("num_bits")) - (options.Bool("narrow_range") ? 2 : 1));
  const float scale = (options.Float("max") - options.Float("min")) / steps;
  // The range is shifted so that 0 is exactly representable.
  const float steps_to_zero = std::round(std::clamp(-options.Float("min") / scale, 0.0F, steps));
  const float low = -steps_to_zero * scale;
  const float high = (steps - steps_to_zero) * scale;
  const float inverse_scale = 1 / scale;
  const auto quantize = [=](float x) {
    return std::round((std::clamp(x, low, high) - low) * inverse_scale) * scale + low;
  };
  return MapElements<float>(op, quantize, 8);
}

}  // namespace

void DefineBinning(OpTable& table) {
  OpDef bucketize = MakeUnaryOp("BUCKETIZE", EvaluateBucketize, BucketizeTypes::kConverted, InferBucketize);
  bucketize.outputs = {Typed("buckets", kI32)};
  table.Add(bucketize);
  table.Add(MakeUnaryOp("FAKE_QUANT", EvaluateFakeQuant, kF32 | kHalves, InferFakeQuant));
}

}  // namespace tenon::ops
