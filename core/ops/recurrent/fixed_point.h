// What integer recurrent operators need beyond conversion to float32. Their state feeds back through rounding and
// saturation at every step, and their biases each have a scale of their own.
#pragma once

#include <span>

#include "core/ops/op.h"

namespace tenon::ops {

// The format of a quantized signed integer. The default (`bits` is 0) means float: no rounding or saturation.
struct FixedPoint {
  float scale = 0;
  float zero_point = 0;
  int bits = 0;

  // Returns the default unless the tensor is quantized per tensor.
  static FixedPoint FromTensor(const Tensor& tensor, int bits);
  static FixedPoint FromInput(const KernelContext& op, int input);

  // Rounds to the nearest representable values.
  void Round(std::span<float> values) const;
  // Clamps to plus or minus `limit`, if it is positive. The range is centered on stored 0, not on the zero point.
  void Clip(float limit, std::span<float> values) const;
  // Dequantizes the same stored integers with the scale and zero point of `other`.
  void Reinterpret(std::span<float> values, const FixedPoint& other) const;
};

// An optional bias whose scale, if it is an integer, the kernel supplies.
Operand UnscaledBias(const char* name);
// Empty if `bias` is omitted.
Result<std::span<const float>> ReadScaledBias(const KernelContext& op, int bias, float scale);

// If input 0 is quantized, all operands but int32 biases must have one scale. Otherwise no bias may be int32.
Status RequireConsistentQuantization(const ShapeContext& op);

}  // namespace tenon::ops
