// Standalone activation operators.
#include <algorithm>
#include <limits>

#include "core/ops/elementwise/unary_op.h"

namespace tenon::ops {
namespace {

// Unlike std::clamp, this compiles to two instructions. A NaN stays a NaN.
float Clamp(float x, float low, float high) { return std::min(std::max(x, low), high); }

Status ClampAll(KernelContext& op, float low, float high) {
  return MapElements<float>(op, [=](float x) { return Clamp(x, low, high); });
}

Status EvaluateRelu(KernelContext& op) { return ClampAll(op, 0, std::numeric_limits<float>::infinity()); }
Status EvaluateRelu6(KernelContext& op) { return ClampAll(op, 0, 6); }
Status EvaluateRelu0To1(KernelContext& op) { return ClampAll(op, 0, 1); }
Status EvaluateReluN1To1(KernelContext& op) { return ClampAll(op, -1, 1); }

Status EvaluateLeakyRelu(KernelContext& op) {
  return MapElements<float>(op, [alpha = op.attributes().Float("alpha")](float x) { return x * (x > 0 ? 1 : alpha); });
}

Status EvaluateHardSwish(KernelContext& op) {
  return MapElements<float>(op, [](float x) { return x * (Clamp(x + 3, 0, 6) * (1.0F / 6)); });
}

Status EvaluateGelu(KernelContext& op) {
  const bool approximate = op.attributes().Bool("approximate");
  return approximate ? EvaluateUnarySimd<vector_math::GeluByTanh>(op) : EvaluateUnarySimd<vector_math::Gelu>(op);
}

}  // namespace

void DefineActivations(OpTable& table) {
  table.Add(MakeUnaryOp("ELU", EvaluateUnarySimd<vector_math::Elu>));
  table.Add(MakeUnaryOp("GELU", EvaluateGelu));
  table.Add(MakeUnaryOp("HARD_SWISH", EvaluateHardSwish));
  table.Add(MakeUnaryOp("LEAKY_RELU", EvaluateLeakyRelu));
  table.Add(MakeUnaryOp("LOGISTIC", EvaluateUnarySimd<vector_math::Logistic>));
  table.Add(MakeUnaryOp("RELU", EvaluateRelu));
  table.Add(MakeUnaryOp("RELU6", EvaluateRelu6));
  table.Add(MakeUnaryOp("RELU_0_TO_1", EvaluateRelu0To1));
  table.Add(MakeUnaryOp("RELU_N1_TO_1", EvaluateReluN1To1));
  table.Add(MakeUnaryOp("TANH", EvaluateUnarySimd<vector_math::Tanh>));
}

}  // namespace tenon::ops
