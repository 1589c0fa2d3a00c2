// REVERSE_V2 reverses whole axes; REVERSE_SEQUENCE, the start of an axis, to a length that each batch entry has.
#include <algorithm>

#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

Status InferReverse(ShapeContext& op) {
  op.SetOutput(0, op.shape(0));
  if (!op.data(1)) return {};
  TENON_ASSIGN(const Extents listed, op.Integers(1));
  std::array<bool, kMaxRank> is_reversed = {};
  for (const int64_t entry : listed) {
    TENON_ASSIGN(const int axis, op.Axis(entry, op.rank(0)));
    is_reversed[axis] = true;
  }
  Shape axes;
  for (int axis = 0; axis < op.rank(0); ++axis) {
    if (is_reversed[axis]) axes.push_back(axis);
  }
  op.Resolve("axes", axes);
  return {};
}

Status EvaluateReverse(KernelContext& op) {
  const ExtentsView shape = op.output().shape;
  const ExtentsView axes = op.resolved("axes");
  const Extents strides = DenseStrides(shape);
  StridedCopy copy(op.input(0), op.output());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_reversed = std::ranges::binary_search(axes, static_cast<int64_t>(axis));
    if (is_reversed) copy.Skip((shape[axis] - 1) * strides[axis], 0);
    copy.Repeat(shape[axis], is_reversed ? -strides[axis] : strides[axis], strides[axis]);
  }
  copy.Run(op.threads());
  return {};
}

Status InferReverseSequence(ShapeContext& op) {
  TENON_ASSIGN(const int sequence_axis, op.Axis(op.attributes().Int("seq_dim"), op.rank(0)));
  TENON_ASSIGN(const int batch_axis, op.Axis(op.attributes().Int("batch_dim"), op.rank(0)));
  if (sequence_axis == batch_axis)
    return MakeInvalidModelError("options seq_dim and batch_dim are both axis {}, but must differ", batch_axis);
  TENON_TRY(op.RequireShape(1, {op.shape(0)[batch_axis]}, "one length for each entry of the batch"));
  op.Resolve("sequence_axis", {sequence_axis});
  op.Resolve("batch_axis", {batch_axis});
  return InferSameShape(op);
}

Status EvaluateReverseSequence(KernelContext& op) {
  const ExtentsView shape = op.output().shape;
  const Extents strides = DenseStrides(shape);
  const int64_t sequence_axis = op.resolved("sequence_axis")[0];
  const int64_t batch_axis = op.resolved("batch_axis")[0];
  const auto copy_part = [&](int64_t entry, int64_t from, int64_t to, int64_t count, int64_t direction) {
    StridedCopy copy(op.input(0), op.output());
    copy.Skip(entry * strides[batch_axis], entry * strides[batch_axis]);
    copy.Skip(from * strides[sequence_axis], to * strides[sequence_axis]);
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (axis == sequence_axis) copy.Repeat(count, direction * strides[axis], strides[axis]);
      if (axis != sequence_axis && axis != batch_axis) copy.Repeat(shape[axis], strides[axis], strides[axis]);
    }
    copy.Run(op.threads());
  };
  for (int64_t entry = 0; entry < shape[batch_axis]; ++entry) {
    const int64_t length = GetIntegerAt(op.input(1), entry);
    if (length < 0 || length > shape[sequence_axis]) {
      return MakeInvalidInputError("sequence {} has length {}, outside the range [0, {}]", entry, length,
                                   shape[sequence_axis]);
    }
    copy_part(entry, length - 1, 0, length, -1);
    copy_part(entry, length, length, shape[sequence_axis] - length, 1);
  }
  return {};
}

}  // namespace

void DefineReverse(OpTable& table) {
  table.Add(MakeDataMovementOp("REVERSE_V2", {Data("input"), Sizes("axes")}, InferReverse, EvaluateReverse));
  table.Add(MakeDataMovementOp("REVERSE_SEQUENCE", {Data("input"), Indices("lengths")}, InferReverseSequence,
                               EvaluateReverseSequence));
}

}  // namespace tenon::ops
