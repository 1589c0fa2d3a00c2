// DYNAMIC_UPDATE_SLICE overwrites a slice of a tensor.
#include <algorithm>

#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

Status InferDynamicUpdateSlice(ShapeContext& op) {
  TENON_TRY(op.RequireRank(1, op.rank(0)));
  TENON_TRY(op.RequireShape(2, {op.rank(0)}, "one index for each axis of input 0"));
  for (int axis = 0; axis < op.rank(0); ++axis) {
    if (ProvablyLess(op.shape(0)[axis], op.shape(1)[axis])) {
      return MakeInvalidInputError("{} is larger on axis {} than {}", op.Describe(1), axis, op.Describe(0));
    }
  }
  return InferSameShape(op);
}

// By the operator's definition, the start indices are clamped so that the slice is in bounds.
Status EvaluateDynamicUpdateSlice(KernelContext& op) {
  const TensorView& update = op.input(1);
  const MutableTensorView& output = op.output();
  if (output.data != op.input(0).data) std::copy_n(op.input(0).data, output.bytes(), output.data);
  const Extents from = DenseStrides(update.shape);
  const Extents to = DenseStrides(output.shape);
  StridedCopy copy(update, output);
  for (int axis = 0; axis < output.rank(); ++axis) {
    const auto start = std::clamp<int64_t>(GetIntegerAt(op.input(2), axis), 0, output.shape[axis] - update.shape[axis]);
    copy.Skip(0, start * to[axis]).Repeat(update.shape[axis], from[axis], to[axis]);
  }
  copy.Run(op.threads());
  return {};
}

}  // namespace

void DefineDynamicUpdateSlice(OpTable& table) {
  table.Add(MakeDataMovementOp("DYNAMIC_UPDATE_SLICE", {Data("input"), Data("update"), Indices("start")},
                               InferDynamicUpdateSlice, EvaluateDynamicUpdateSlice));
}

}  // namespace tenon::ops
