#include "core/ops/support/weights.h"

namespace tenon::ops {

Result<Shape> GetFilterSize(const ShapeContext& op, int filter) {
  const Shape& shape = op.shape(filter);
  Shape size(shape.begin() + (shape.size() == 4 ? 1 : 0), shape.begin() + 3);
  for (const Dim& extent : size) {
    if (ProvablyLess(extent, 1))
      return MakeInvalidInputError("{} is a filter with an empty window", op.Describe(filter));
  }
  return size;
}

ExtentsView GetFilterSize(const TensorView& filter) { return filter.shape.first(3).last(filter.rank() - 2); }

Status RequireWeights(const ShapeContext& op, int weights, const Dim& outputs, const Dim& inputs) {
  if (!op.has_input(weights)) return {};
  TENON_TRY(op.RequireShape(weights, {outputs, inputs}, "for a row per output and a column per input"));
  return {};
}

Status RequireCount(const ShapeContext& op, int input, const Dim& count, const char* reason) {
  if (!op.has_input(input)) return {};
  if (!count.is_undefined() && !ProvablyDifferent(ElementCount(op.shape(input)), count)) return {};
  return MakeInvalidInputError("{}: expected {} values, {}", op.Describe(input), count.ToString(), reason);
}

Status RequirePerChannel(const ShapeContext& op, int input, const Dim& channels) {
  return RequireCount(op, input, channels, "one for each output channel");
}

std::span<float> InitializeWithBias(const KernelContext& op, int bias) {
  const std::span<float> sums = op.output().As<float>();
  FillRows(GetFloats(op, bias), sums);
  return sums;
}

void AccumulateWeightedRows(const KernelContext& op, const Matrix& rows, int weights, std::span<float> sums) {
  const TensorView& stored = op.input(weights);
  const Matrix matrix = {stored.As<float>().data(), stored.shape[0], stored.shape[1]};
  AccumulateGemm(op.threads(), rows, matrix.Transposed(), sums.data(), matrix.rows);
}

std::span<const float> GetFloats(const KernelContext& op, int input) {
  return op.has_input(input) ? op.input(input).As<float>() : std::span<const float>();
}

}  // namespace tenon::ops
