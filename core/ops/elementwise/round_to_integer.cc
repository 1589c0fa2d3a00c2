// tenon.round converts floats to the nearest integers, with ties away from zero, and saturates. It ignores the
// output's scale. It is created during binding.
#include "core/ops/op.h"
#include "core/ops/quantization.h"

namespace tenon::ops {
namespace {

Status EvaluateRoundToInteger(KernelContext& op) {
  const std::span<const float> input = op.input(0).As<float>();
  const MutableTensorView output = {op.output().type, op.output().shape, op.output().data};
  op.threads().ForRanges(std::ssize(input), 1, [&](int64_t begin, int64_t end) {
    FromFloat(input.subspan(begin, end - begin), output, begin);
  });
  return {};
}

}  // namespace

void DefineRoundToInteger(OpTable& table) {
  table.Add({.name = "tenon.round",
             .types = kF32,
             .inputs = {Data("input")},
             .outputs = {Typed("output", kI8 | kU8 | kI16 | kQuantized)},
             .operand_conversion = OperandConversion::kNone,
             .infer = InferSameShape,
             .evaluate = EvaluateRoundToInteger});
}

}  // namespace tenon::ops
