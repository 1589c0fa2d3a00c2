// FILL, ZEROS_LIKE and ONE_HOT, which fill their output with a scalar.
#include <algorithm>

#include "core/ops/indexing/indices.h"
#include "core/ops/op.h"
#include "core/ops/support/value_propagation.h"

namespace tenon::ops {
namespace {

// Repeatedly copies the filled prefix, so the element may be of any size.
void FillWith(const TensorView& value, const MutableTensorView& output) {
  constexpr size_t kCachedBytes = 16384;
  const size_t total = output.bytes();
  size_t filled = value.bytes();
  std::copy_n(value.data, filled, output.data);
  while (filled < total) {
    const size_t chunk_bytes = std::min({filled, total - filled, kCachedBytes});
    std::copy_n(output.data, chunk_bytes, output.data + filled);
    filled += chunk_bytes;
  }
}

Status InferFill(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 1));
  TENON_TRY(op.RequireScalar(1));
  TENON_ASSIGN(const Shape shape, op.Dims(0));
  op.SetOutput(0, shape);
  return {};
}

Status EvaluateFill(KernelContext& op) {
  FillWith(op.input(1), op.output());
  return {};
}

Status InferZerosLike(ShapeContext& op) {
  SetTrackedOutput(op, op.shape(0), [](int64_t) { return Dim(0); });
  return {};
}

Status EvaluateZerosLike(KernelContext& op) {
  std::fill_n(op.output().data, op.output().bytes(), std::byte{0});
  return {};
}

enum OneHotInput : int { kIndices, kDepth, kOn, kOff };

Status InferOneHot(ShapeContext& op) {
  for (const int input : {kDepth, kOn, kOff}) TENON_TRY(op.RequireScalar(input));
  TENON_ASSIGN(const int axis, op.Axis(op.attributes().Int("axis"), op.rank(kIndices) + 1));
  TENON_ASSIGN(const Shape depth, op.Dims(kDepth));
  Shape shape = op.shape(kIndices);
  shape.insert(shape.begin() + axis, depth[0]);
  op.Resolve("axis", {axis});
  op.SetOutput(0, shape);
  return {};
}

// An out-of-range index yields only off_value.
Status EvaluateOneHot(KernelContext& op) {
  const MutableTensorView& output = op.output();
  const int64_t axis = op.resolved("axis")[0];
  const int64_t outer = ElementCount(output.shape.first(axis));
  const int64_t depth = output.shape[axis];
  const int64_t inner = ElementCount(output.shape.subspan(axis + 1));
  const size_t element_bytes = op.input(kOn).bytes();
  TENON_ASSIGN(const std::span<const int64_t> indices, ReadIntegers(op, kIndices));
  FillWith(op.input(kOff), output);
  for (int64_t row = 0; row < outer; ++row) {
    for (int64_t column = 0; column < inner; ++column) {
      const int64_t hot = indices[row * inner + column];
      if (hot < 0 || hot >= depth) continue;
      std::copy_n(op.input(kOn).data, element_bytes,
                  output.data + ((row * depth + hot) * inner + column) * element_bytes);
    }
  }
  return {};
}

}  // namespace

void DefineFill(OpTable& table) {
  table.Add({.name = "FILL",
             .types = kAnyType,
             .inputs = {Sizes("shape"), Data("value")},
             .outputs = {Data("output")},
             .operand_conversion = OperandConversion::kDataMovement,
             .infer = InferFill,
             .evaluate = EvaluateFill});
  table.Add({.name = "ZEROS_LIKE",
             .types = kAnyType,
             .inputs = {ShapeOnly("input")},
             .outputs = {Data("output")},
             .infer = InferZerosLike,
             .evaluate = EvaluateZerosLike});
  table.Add({.name = "ONE_HOT",
             .types = kAnyType,
             .inputs = {Indices("indices"), Sizes("depth"), Data("on_value"), Data("off_value")},
             .outputs = {Data("output")},
             .operand_conversion = OperandConversion::kDataMovement,
             .infer = InferOneHot,
             .evaluate = EvaluateOneHot});
}

}  // namespace tenon::ops
