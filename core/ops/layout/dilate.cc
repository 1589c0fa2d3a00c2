// DILATE puts a value between a tensor's elements; STABLEHLO_PAD, around them too.
#include "core/ops/layout/dilate.h"

#include <algorithm>

#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

Status SetDilatedOutput(ShapeContext& op, int pad_value_input, const Shape& dilation, const Shape& padding) {
  TENON_TRY(op.RequireScalar(pad_value_input));
  TENON_ASSIGN(Shape shape, ResolveDilateAndPad(op, dilation, padding));
  op.SetOutput(0, std::move(shape));
  return {};
}

Status InferDilate(ShapeContext& op) {
  TENON_ASSIGN(const Shape dilation, ReadExactSizes(op, 1, op.rank(0), "one for each axis"));
  return SetDilatedOutput(op, 2, dilation, Shape(2 * dilation.size(), 0));
}

Status InferStableHloPad(ShapeContext& op) {
  TENON_ASSIGN(const Shape low, ReadListAttribute(op, "edge_padding_low", op.rank(0), -kMaxExtent, 0));
  TENON_ASSIGN(const Shape high, ReadListAttribute(op, "edge_padding_high", op.rank(0), -kMaxExtent, 0));
  TENON_ASSIGN(Shape dilation, ReadListAttribute(op, "interior_padding", op.rank(0), 0, 0));
  Shape padding;
  for (int axis = 0; axis < op.rank(0); ++axis) {
    dilation[axis] += 1;
    padding.insert(padding.end(), {low[axis], high[axis]});
  }
  return SetDilatedOutput(op, 1, dilation, padding);
}

Status EvaluateDilate(KernelContext& op) {
  DilateAndPad(op, op.input(op.input_count() - 1), op.output());
  return {};
}

}  // namespace

Result<Shape> ResolveDilateAndPad(ShapeContext& op, const Shape& dilation, const Shape& padding) {
  Shape shape = op.shape(0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (dilation[axis] == 0) return MakeInvalidInputError("the dilation on axis {} is 0, but must be positive", axis);
    shape[axis] += Max(shape[axis] - 1, 0) * (dilation[axis] - 1) + padding[2 * axis] + padding[2 * axis + 1];
  }
  op.Resolve("dilation", dilation);
  op.Resolve("padding", padding);
  return shape;
}

void DilateAndPad(KernelContext& op, const TensorView& pad_value, const MutableTensorView& to) {
  const TensorView& input = op.input(0);
  const ExtentsView dilation = op.resolved("dilation");
  const ExtentsView padding = op.resolved("padding");
  const Extents from_strides = DenseStrides(input.shape);
  const Extents to_strides = DenseStrides(to.shape);
  Fill(op.threads(), pad_value, to);
  StridedCopy copy(input, to);
  for (size_t axis = 0; axis < to_strides.size(); ++axis) {
    const int64_t step = dilation[axis];
    const auto cropped_by = [&](int64_t margin) { return margin < 0 ? (step - 1 - margin) / step : 0; };
    const int64_t first = cropped_by(padding[2 * axis]);
    const int64_t count = input.shape[axis] - first - cropped_by(padding[2 * axis + 1]);
    if (count <= 0) return;
    copy.Skip(first * from_strides[axis], (padding[2 * axis] + first * step) * to_strides[axis]);
    if (count > 1) copy.Repeat(count, from_strides[axis], step * to_strides[axis]);
  }
  copy.Run(op.threads());
}

Result<Shape> ReadListAttribute(const ShapeContext& op, std::string_view name, int count, int64_t min_value,
                                int64_t default_value) {
  const ExtentsView values = op.attributes().Ints(name);
  if (values.empty()) return Shape(count, default_value);
  const auto is_in_range = [&](int64_t value) { return value >= min_value && value <= kMaxExtent; };
  if (std::ssize(values) == count && std::ranges::all_of(values, is_in_range)) return ToShape(values);
  return MakeInvalidModelError("option {} is {}, but must be {} values from {} to {}", name, ToString(values), count,
                               min_value, kMaxExtent);
}

void DefineDilate(OpTable& table) {
  table.Add(
      MakeDataMovementOp("DILATE", {Data("input"), Sizes("dilations"), Data("value")}, InferDilate, EvaluateDilate));
  table.Add(MakeDataMovementOp("STABLEHLO_PAD", {Data("input"), Data("value")}, InferStableHloPad, EvaluateDilate));
}

}  // namespace tenon::ops
