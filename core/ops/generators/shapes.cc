// SHAPE, RANK and BROADCAST_ARGS, whose values are shapes.
#include <algorithm>

#include "core/ops/op.h"
#include "core/ops/support/type_list.h"
#include "core/ops/support/value_propagation.h"

namespace tenon::ops {
namespace {

using Types = TypeList<int32_t, int64_t>;

Status WriteIntegers(KernelContext& op, ExtentsView values) {
  return Types::Dispatch(op.output().type, [&]<class T>() {
    std::ranges::transform(values, op.output().As<T>().begin(), [](int64_t value) { return static_cast<T>(value); });
    return Status();
  });
}

Status InferShape(ShapeContext& op) {
  SetTrackedOutput(op, {op.rank(0)}, [&](int64_t axis) { return op.shape(0)[axis]; });
  return {};
}

Status WriteShape(KernelContext& op) { return WriteIntegers(op, op.input(0).shape); }

Status InferRank(ShapeContext& op) {
  SetTrackedOutput(op, {}, [&](int64_t) { return Dim(op.rank(0)); });
  return {};
}

Status WriteRank(KernelContext& op) { return WriteIntegers(op, Extents{op.input(0).rank()}); }

// The extent on one axis of the broadcast of two shapes, which are aligned at their ends.
Dim BroadcastAxis(const Shape& a, const Shape& b, size_t axis) {
  const size_t back = std::max(a.size(), b.size()) - axis;
  const auto extent = [&](const Shape& shape) { return back <= shape.size() ? shape[shape.size() - back] : Dim(1); };
  return Broadcast(extent(a), extent(b));
}

Status InferBroadcastArgs(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 1));
  TENON_TRY(op.RequireRank(1, 1));
  SetTrackedOutput(op, {Max(op.shape(0)[0], op.shape(1)[0])}, [&](int64_t axis) {
    return op.tracked(0) && op.tracked(1) ? BroadcastAxis(*op.tracked(0), *op.tracked(1), axis) : Dim::kUndefined;
  });
  return {};
}

Shape ReadShapeValues(const TensorView& vector) {
  Shape values;
  for (int64_t i = 0; i < vector.shape[0]; ++i) values.push_back(GetIntegerAt(vector, i));
  return values;
}

Status EvaluateBroadcastArgs(KernelContext& op) {
  const Shape a = ReadShapeValues(op.input(0));
  const Shape b = ReadShapeValues(op.input(1));
  Extents merged(op.output().count());
  for (size_t axis = 0; axis < merged.size(); ++axis) {
    const Dim extent = BroadcastAxis(a, b, axis);
    if (extent.is_undefined())
      return MakeInvalidInputError("shapes {} and {} cannot be broadcast together", ToString(a), ToString(b));
    merged[axis] = extent.value();
  }
  return WriteIntegers(op, merged);
}

}  // namespace

void DefineShapes(OpTable& table) {
  table.Add({.name = "SHAPE",
             .types = Types::kUnquantized,
             .inputs = {ShapeOnly("input")},
             .outputs = {Data("shape")},
             .infer = InferShape,
             .evaluate = WriteShape});
  table.Add({.name = "RANK",
             .types = Types::kUnquantized,
             .inputs = {ShapeOnly("input")},
             .outputs = {Data("rank")},
             .infer = InferRank,
             .evaluate = WriteRank});
  table.Add({.name = "BROADCAST_ARGS",
             .types = Types::kUnquantized,
             .inputs = {Data("left"), Data("right")},
             .outputs = {Data("shape")},
             .infer = InferBroadcastArgs,
             .evaluate = EvaluateBroadcastArgs});
}

}  // namespace tenon::ops
