// RANGE counts from a start, in steps, up to but not including a limit.
#include <cmath>

#include "core/ops/op.h"
#include "core/ops/support/scalar_math.h"
#include "core/ops/support/type_list.h"
#include "core/ops/support/value_propagation.h"

namespace tenon::ops {
namespace {

enum Input : int { kStart, kLimit, kStep };

template <class T>
Error MakeUnreachableLimitError(const T& start, const T& limit, const T& step) {
  return MakeInvalidInputError("delta {} cannot reach the limit: start is {} and limit is {}", step, start, limit);
}

Status InferFloatRange(ShapeContext& op) {
  if (!op.data(kStart) || !op.data(kLimit) || !op.data(kStep)) {
    op.SetOutput(0, op.UnknownShape(1));
    return {};
  }
  const auto value = [&](int input) { return op.data(input)->As<float>()[0]; };
  const float steps = (value(kLimit) - value(kStart)) / value(kStep);
  if (!std::isfinite(steps) || steps < 0) return MakeUnreachableLimitError(value(kStart), value(kLimit), value(kStep));
  op.SetOutput(0, {scalar::Truncate<int64_t>(std::ceil(steps))});
  return {};
}

Status InferIntegerRange(ShapeContext& op) {
  Shape values;
  for (const int input : {kStart, kLimit, kStep}) {
    TENON_ASSIGN(const Shape value, op.Dims(input));
    values.push_back(value[0]);
  }
  const Dim& start = values[kStart];
  const Dim& step = values[kStep];
  const Dim distance = values[kLimit] - start;
  if (step == 0 || (ProvablyLess(0, step) && ProvablyLess(distance, 0)) ||
      (ProvablyLess(step, 0) && ProvablyLess(0, distance))) {
    return MakeUnreachableLimitError(start.ToString(), values[kLimit].ToString(), step.ToString());
  }
  SetTrackedOutput(op, {CeilDiv(distance, step)}, [&](int64_t i) { return start + step * i; });
  return {};
}

Status InferRange(ShapeContext& op) {
  for (const int input : {kStart, kLimit, kStep}) TENON_TRY(op.RequireScalar(input));
  return op.output_tensor(0).type == DataType::kFloat32 ? InferFloatRange(op) : InferIntegerRange(op);
}

// Each value is computed from its index, so that rounding errors do not accumulate.
Status EvaluateRange(KernelContext& op) {
  return WideNumbers::Dispatch(op.output().type, [&]<class T>() {
    using Total = scalar::Total<T>;
    const Total start = op.input(kStart).As<T>()[0];
    const Total step = op.input(kStep).As<T>()[0];
    const std::span<T> values = op.output().As<T>();
    for (int32_t i = 0; i < std::ssize(values); ++i) {
      values[i] = static_cast<T>(scalar::Add()(start, scalar::Multiply()(step, static_cast<Total>(i))));
    }
    return Status();
  });
}

}  // namespace

void DefineRange(OpTable& table) {
  table.Add({.name = "RANGE",
             .types = WideNumbers::kUnquantized,
             .inputs = {Data("start").DecidesShape(), Data("limit").DecidesShape(), Data("delta").DecidesShape()},
             .outputs = {Data("output")},
             .infer = InferRange,
             .evaluate = EvaluateRange});
}

}  // namespace tenon::ops
