// TRANSPOSE reorders axes.
#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

Status InferTranspose(ShapeContext& op) {
  const int rank = op.rank(0);
  TENON_ASSIGN(Shape permutation, ReadExactDims(op, 1, rank, "one for each axis"));
  if (!IsConstant(permutation)) {
    op.SetOutput(0, op.UnknownShape(rank));
    return {};
  }
  std::array<bool, kMaxRank> is_used = {};
  Shape shape;
  for (Dim& entry : permutation) {
    TENON_ASSIGN(const int axis, op.Axis(entry.value(), rank));
    if (std::exchange(is_used[axis], true)) return MakeInvalidInputError("the permutation names axis {} twice", axis);
    entry = axis;
    shape.push_back(op.shape(0)[axis]);
  }
  op.Resolve("permutation", permutation);
  op.SetOutput(0, std::move(shape));
  return {};
}

Status EvaluateTranspose(KernelContext& op) {
  const ExtentsView permutation = op.resolved("permutation");
  const Extents from = DenseStrides(op.input(0).shape);
  const Extents to = DenseStrides(op.output().shape);
  StridedCopy copy(op.input(0), op.output());
  for (size_t axis = 0; axis < to.size(); ++axis)
    copy.Repeat(op.output().shape[axis], from[permutation[axis]], to[axis]);
  copy.Run(op.threads());
  return {};
}

}  // namespace

void DefineTranspose(OpTable& table) {
  table.Add(MakeDataMovementOp("TRANSPOSE", {Data("input"), Sizes("permutation")}, InferTranspose, EvaluateTranspose));
}

}  // namespace tenon::ops
