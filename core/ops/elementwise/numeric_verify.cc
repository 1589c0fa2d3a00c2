// NumericVerify, which quantization debuggers insert, gives the error of a quantized tensor against its float original.
#include <cmath>

#include "core/ops/op.h"

namespace tenon::ops {
namespace {

Status InferNumericVerify(ShapeContext& op) {
  TENON_ASSIGN(const Shape shape, op.RequireShape(1, op.shape(0), "as in input 0"));
  op.SetOutput(0, shape);
  return {};
}

Status EvaluateNumericVerify(KernelContext& op) {
  constexpr float kMinTolerance = 0.1F;  // In quantization steps. A smaller tolerance disables the check.
  const float tolerance = op.attributes().Float("tolerance");
  const auto& quantization = op.graph().tensors[op.node().inputs[0]].quantization;
  const bool is_check_enabled = op.attributes().Bool("log_if_failed") && tolerance >= kMinTolerance && quantization;
  const std::span<const float> actual = op.input(0).As<float>();
  const std::span<const float> expected = op.input(1).As<float>();
  const std::span<float> errors = op.output().As<float>();
  for (size_t i = 0; i < errors.size(); ++i) {
    errors[i] = actual[i] - expected[i];
    if (is_check_enabled && std::abs(errors[i]) > tolerance * quantization->scales[0]) {
      return MakeInvalidInputError("element {} is {}, more than {} steps from the expected {}", i, actual[i], tolerance,
                                   expected[i]);
    }
  }
  return {};
}

}  // namespace

void DefineNumericVerify(OpTable& table) {
  table.Add({.name = "NumericVerify",
             .types = kRealTypes,
             .inputs = {Data("quantized"), Typed("expected", kF32)},
             .outputs = {Typed("errors", kF32)},
             .infer = InferNumericVerify,
             .evaluate = EvaluateNumericVerify});
}

}  // namespace tenon::ops
