// CUMSUM gives the running totals along an axis.
#include <algorithm>
#include <array>

#include "core/ops/op.h"
#include "core/ops/reduction/axis_partition.h"
#include "core/ops/support/scalar_math.h"
#include "core/ops/support/type_list.h"

namespace tenon::ops {
namespace {

Status InferCumsum(ShapeContext& op) {
  TENON_TRY(op.RequireRankAtLeast(0, 1));
  if (op.data(1)) {
    TENON_ASSIGN(const int64_t signed_axis, op.Integer(1));
    TENON_ASSIGN(const int axis, op.Axis(signed_axis, op.rank(0)));
    op.Resolve("axis", {axis});
  }
  return InferSameShape(op);
}

// Rows are `step` elements apart, which may be backwards.
template <class T>
void Accumulate(const T* input, T* output, int64_t rows, int64_t step, int64_t columns) {
  using Total = scalar::Total<T>;
  const auto add = [](Total& total, T term) { return static_cast<T>(total = scalar::Add()(total, Total{term})); };
  if (columns == 1) {
    Total total = 0;  // Stays in a register.
    for (int64_t row = 0; row < rows; ++row) output[row * step] = add(total, input[row * step]);
    return;
  }
  std::array<Total, AxisPartition::kMaxColumns> totals;
  std::fill_n(totals.begin(), columns, 0);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < columns; ++i) output[row * step + i] = add(totals[i], input[row * step + i]);
  }
}

Status EvaluateCumsum(KernelContext& op) {
  const AxisPartition partition = AxisPartition::Create(op.input(0).shape, op.resolved("axis")[0]);
  const bool exclusive = op.attributes().Bool("exclusive");
  const bool reverse = op.attributes().Bool("reverse");
  const int64_t step = reverse ? -partition.inner : partition.inner;
  return WideNumbers::Dispatch(op.input(0).type, [&]<class T>() {
    const T* input = op.input(0).As<T>().data();
    T* output = op.output().As<T>().data();
    partition.ForEachStrip(op.threads(), [&](int64_t index, int64_t column, int64_t columns) {
      const int64_t start =
          (index * partition.length + (reverse ? partition.length - 1 : 0)) * partition.inner + column;
      if (!exclusive) return Accumulate(input + start, output + start, partition.length, step, columns);
      // The same totals, one row later.
      std::fill_n(output + start, columns, 0);
      if (partition.length > 1) Accumulate(input + start, output + start + step, partition.length - 1, step, columns);
    });
    return Status();
  });
}

}  // namespace

void DefineCumsum(OpTable& table) {
  table.Add({.name = "CUMSUM",
             .types = WideNumbers::kConverted,
             .inputs = {Data("input"), Sizes("axis")},
             .outputs = {Data("output")},
             .infer = InferCumsum,
             .evaluate = EvaluateCumsum});
}

}  // namespace tenon::ops
