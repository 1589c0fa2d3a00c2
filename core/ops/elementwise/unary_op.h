// The loops, shape rule and operand list shared by unary elementwise operators.
#pragma once

#include <algorithm>
#include <type_traits>

#include "core/ops/op.h"
#include "core/ops/support/simd_dispatch.h"
#include "core/ops/support/value_propagation.h"
#include "core/ops/support/vector_math.h"

namespace tenon::ops {

// Sets each element of the output to `function` of the input's. `cost` is as for ThreadPool::ForRanges.
template <class In, class Function>
Status MapElements(KernelContext& op, Function function, int64_t cost = 1) {
  using Out = std::invoke_result_t<Function, In>;
  const std::span<const In> input = op.input(0).As<In>();
  auto* const output = reinterpret_cast<Out*>(op.output().data);
  op.threads().ForRanges(std::ssize(input), cost, [&](int64_t begin, int64_t end) {
    DispatchSimd([=] { std::transform(input.data() + begin, input.data() + end, output + begin, function); });
  });
  return {};
}

template <vector_math::Function kFunction>
Status EvaluateUnarySimd(KernelContext& op) {
  const std::span<const float> input = op.input(0).As<float>();
  const std::span<float> output = op.output().As<float>();
  op.threads().ForRanges(std::ssize(input), 2, [&](int64_t begin, int64_t end) {
    kFunction(input.subspan(begin, end - begin), output.subspan(begin, end - begin));
  });
  return {};
}

template <Dim (*kTrack)(const Dim&)>
Status InferUnary(ShapeContext& op) {
  if (!op.tracked(0)) return InferSameShape(op);
  SetTrackedOutput(op, op.shape(0), [&](int64_t i) { return kTrack((*op.tracked(0))[i]); });
  return {};
}

inline OpDef MakeUnaryOp(const char* name, Status (*evaluate)(KernelContext&), TypeSet types = kRealTypes,
                         Status (*infer)(ShapeContext&) = InferSameShape) {
  return {.name = name,
          .types = types,
          .inputs = {Data("input")},
          .outputs = {Data("output")},
          .operand_conversion = OperandConversion::kLookupTable,
          .infer = infer,
          .evaluate = evaluate};
}

}  // namespace tenon::ops
