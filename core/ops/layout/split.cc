// SPLIT, SPLIT_V and UNPACK partition a tensor along an axis.
#include <algorithm>

#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

// Gives each output the input's shape, but for `length(output)` on the axis that `axis_input` names.
template <class Length>
Status SetSplitOutputs(ShapeContext& op, int input, int axis_input, const Length& length) {
  const int output_count = op.output_count();
  if (!op.data(axis_input)) {
    for (int i = 0; i < output_count; ++i) op.SetOutput(i, op.UnknownShape(op.rank(input)));
    return {};
  }
  TENON_ASSIGN(const int64_t position, op.Integer(axis_input));
  TENON_ASSIGN(const int axis, op.Axis(position, op.rank(input)));
  Shape shape = op.shape(input);
  Dim total = 0;
  for (int i = 0; i < output_count; ++i) {
    shape[axis] = length(i, op.shape(input)[axis]);
    total += shape[axis];
    op.SetOutput(i, shape);
  }
  if (ProvablyDifferent(total, op.shape(input)[axis])) {
    return MakeInvalidInputError("{} has {} on axis {}, but the sizes of the {} outputs sum to {}", op.Describe(input),
                                 op.shape(input)[axis].ToString(), axis, output_count, total.ToString());
  }
  op.Resolve("axis", {axis});
  return {};
}

Status InferSplit(ShapeContext& op) {
  const int output_count = op.output_count();
  return SetSplitOutputs(op, 1, 0, [&](int, const Dim& extent) { return FloorDiv(extent, output_count); });
}

Status InferSplitV(ShapeContext& op) {
  TENON_ASSIGN(const Shape sizes, ReadExactDims(op, 1, op.output_count(), "one for each output"));
  const auto wildcard_count = std::ranges::count(sizes, Dim(-1));
  if (wildcard_count > 1 || std::ranges::any_of(sizes, [](const Dim& size) { return ProvablyLess(size, -1); })) {
    return MakeInvalidInputError("split sizes {} may hold one -1, and no other negative number", ToString(sizes));
  }
  const auto possible_wildcard_count =
      std::ranges::count_if(sizes, [](const Dim& size) { return !ProvablyAtMost(0, size); });
  Dim sum = 0;
  for (const Dim& size : sizes) sum += size;
  return SetSplitOutputs(op, 0, 2, [&](int i, const Dim& extent) {
    // If only one size may be -1, it equals the remaining extent whether or not it is -1.
    if (wildcard_count == 1 ? sizes[i] != -1 : ProvablyAtMost(0, sizes[i])) return sizes[i];
    return wildcard_count == 1 || possible_wildcard_count == 1 ? extent - (sum - sizes[i])
                                                               : op.Unknown({0, extent.range().high});
  });
}

Status InferUnpack(ShapeContext& op) {
  const int output_count = op.output_count();
  TENON_ASSIGN(const int axis, op.Axis(op.attributes().Int("axis"), op.rank(0)));
  TENON_TRY(op.RequireDim(0, axis, output_count, "one for each output"));
  Shape shape = op.shape(0);
  shape.erase(shape.begin() + axis);
  for (int i = 0; i < output_count; ++i) op.SetOutput(i, shape);
  op.Resolve("axis", {axis});
  return {};
}

// For each index of the outer axes, copies one contiguous chunk to each output, in order.
template <int kInput>
Status EvaluateSplit(KernelContext& op) {
  const TensorView& input = op.input(kInput);
  const int64_t rows = ElementCount(input.shape.first(op.resolved("axis")[0]));
  const int64_t row_length = input.count() / rows;
  const int output_count = op.output_count();
  int64_t column = 0;
  for (int i = 0; i < output_count; ++i) {
    const int64_t chunk_size = op.output(i).count() / rows;
    StridedCopy(input, op.output(i))
        .Skip(column, 0)
        .Repeat(rows, row_length, chunk_size)
        .Repeat(chunk_size, 1, 1)
        .Run(op.threads());
    column += chunk_size;
  }
  return {};
}

}  // namespace

void DefineSplit(OpTable& table) {
  for (OpDef def :
       {MakeDataMovementOp("SPLIT", {Sizes("axis"), Data("input")}, InferSplit, EvaluateSplit<1>),
        MakeDataMovementOp("SPLIT_V", {Data("input"), Sizes("sizes"), Sizes("axis")}, InferSplitV, EvaluateSplit<0>),
        MakeDataMovementOp("UNPACK", {Data("input")}, InferUnpack, EvaluateSplit<0>)}) {
    def.outputs = {Data("outputs").Repeated()};
    table.Add(std::move(def));
  }
}

}  // namespace tenon::ops
