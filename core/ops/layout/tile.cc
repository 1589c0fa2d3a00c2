// TILE and BROADCAST_TO repeat a tensor along its axes.
#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

Status InferTile(ShapeContext& op) {
  TENON_ASSIGN(Shape shape, ReadExactSizes(op, 1, op.rank(0), "one for each axis"));
  for (int axis = 0; axis < op.rank(0); ++axis) shape[axis] *= op.shape(0)[axis];
  op.SetOutput(0, std::move(shape));
  return {};
}

Status InferBroadcastTo(ShapeContext& op) {
  TENON_ASSIGN(Shape shape, op.Dims(1));
  const int added = static_cast<int>(shape.size()) - op.rank(0);
  if (added < 0)
    return MakeInvalidInputError("{} has more axes than the target shape {}", op.Describe(0), ToString(shape));
  for (int axis = 0; axis < op.rank(0); ++axis) {
    if (!ProvablyDifferent(op.shape(0)[axis], 1)) continue;
    TENON_ASSIGN(shape[added + axis], op.RequireDim(0, axis, shape[added + axis], "as in the target, or else 1"));
  }
  op.SetOutput(0, std::move(shape));
  return {};
}

Status EvaluateTile(KernelContext& op) {
  const TensorView& input = op.input(0);
  const MutableTensorView& output = op.output();
  const Extents from = DenseStrides(input.shape);
  const Extents to = DenseStrides(output.shape);
  const int added = output.rank() - input.rank();
  StridedCopy copy(input, output);
  for (int axis = 0; axis < output.rank(); ++axis) {
    const int64_t extent = axis < added ? 1 : input.shape[axis - added];
    copy.Repeat(output.shape[axis] / extent, 0, extent * to[axis]);
    if (axis >= added) copy.Repeat(extent, from[axis - added], to[axis]);
  }
  copy.Run(op.threads());
  return {};
}

}  // namespace

void DefineTile(OpTable& table) {
  table.Add(MakeDataMovementOp("TILE", {Data("input"), Sizes("multiples")}, InferTile, EvaluateTile));
  table.Add(MakeDataMovementOp("BROADCAST_TO", {Data("input"), Sizes("shape")}, InferBroadcastTo, EvaluateTile));
}

}  // namespace tenon::ops
