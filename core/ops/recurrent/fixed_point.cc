#include "core/ops/recurrent/fixed_point.h"

#include <algorithm>
#include <cmath>

#include "core/ops/quantization.h"

namespace tenon::ops {

FixedPoint FixedPoint::FromTensor(const Tensor& tensor, int bits) {
  if (!tensor.quantization || !tensor.quantization->per_tensor()) return {};
  return {tensor.quantization->scales[0], static_cast<float>(tensor.quantization->zero_points[0]), bits};
}

FixedPoint FixedPoint::FromInput(const KernelContext& op, int input) {
  if (!op.has_input(input)) return {};
  const Tensor& tensor = op.graph().tensors[op.node().inputs[input]];
  if (!(kQuantized | kPackedQuantized).Contains(tensor)) return {};
  FixedPoint format = FromTensor(tensor, BitsOf(tensor.type));
  if (tensor.type == DataType::kUInt8) format.zero_point -= 128;
  return format;
}

void FixedPoint::Round(std::span<float> values) const {
  if (bits == 0) return;
  const float limit = std::ldexp(1.0F, bits - 1);
  for (float& value : values)
    value = scale * std::clamp(std::round(value / scale), -limit - zero_point, limit - 1 - zero_point);
}

void FixedPoint::Clip(float limit, std::span<float> values) const {
  if (!std::isgreater(limit, 0)) return;
  const float centre = -zero_point * scale;
  for (float& value : values) value = std::clamp(value, centre - limit, centre + limit);
}

void FixedPoint::Reinterpret(std::span<float> values, const FixedPoint& other) const {
  if (bits == 0 || bits != other.bits) return;
  for (float& value : values) value = (value / scale + zero_point - other.zero_point) * other.scale;
}

Operand UnscaledBias(const char* name) { return Typed(name, kF32 | kHalves | kI32).Optional(); }

Result<std::span<const float>> ReadScaledBias(const KernelContext& op, int bias, float scale) {
  if (!op.has_input(bias)) return std::span<const float>();
  const TensorView& stored = op.input(bias);
  if (stored.type == DataType::kFloat32) return stored.As<float>();
  TENON_ASSIGN(const std::span<float> values, op.Scratch<float>(stored.count()));
  ToFloat({stored.type, stored.shape, stored.data}, 0, values);
  if (stored.type == DataType::kInt32) {
    for (float& value : values) value *= scale;
  }
  return std::span<const float>(values);
}

Status RequireConsistentQuantization(const ShapeContext& op) {
  const bool is_integer = kQuantized.Contains(op.input_tensor(0));
  for (int i = 0; i < op.input_count(); ++i) {
    if (!op.has_input(i)) continue;
    const Tensor& tensor = op.input_tensor(i);
    if (tensor.type == DataType::kInt32) {
      if (!is_integer)
        return MakeInvalidModelError("{} is an integer bias, which needs a quantized input", op.Describe(i));
    } else if (is_integer && (!tensor.quantization || !tensor.quantization->per_tensor())) {
      return MakeUnsupportedError("{} must be quantized with one scale, because input 0 is quantized", op.Describe(i));
    }
  }
  return {};
}

}  // namespace tenon::ops
