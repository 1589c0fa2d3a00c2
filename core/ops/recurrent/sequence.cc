#include "core/ops/recurrent/sequence.h"

#include <algorithm>
#include <utility>

#include "core/base/copy.h"
#include "core/ops/support/dynamic_range.h"

namespace tenon::ops {
namespace {

template <class Context>
Direction GetDirection(const Context& op, const Cell& cell, bool backward) {
  if (!op.has_input(cell.auxiliary_input)) return {.backward = backward};
  if (op.has_input(cell.auxiliary_weights)) return {.backward = backward, .auxiliary = cell.auxiliary_input};
  return {.backward = backward, .input = backward ? cell.auxiliary_input : 0};
}

Status InferRecurrent(ShapeContext& op, Unrolling unrolling, const Cell& cell) {
  TENON_TRY(op.RequireRank(0, unrolling == Unrolling::kOneStep ? 2 : 3));
  Shape output = op.shape(0);
  const Dim batch = output[unrolling != Unrolling::kOneStep && op.attributes().Bool("time_major") ? 1 : 0];
  if (op.has_input(cell.auxiliary_input)) {
    TENON_TRY(op.RequireRank(cell.auxiliary_input, 3));
    for (const int axis : {0, 1}) TENON_TRY(op.RequireDim(cell.auxiliary_input, axis, output[axis], "as in input 0"));
  }
  TENON_ASSIGN(output.back(), cell.check(op, GetDirection(op, cell, false), batch));
  op.SetOutput(0, output);
  if (unrolling != Unrolling::kBothDirections) return {};

  const bool merges = op.attributes().Bool("merge_outputs");
  if (op.output_count() != (merges ? 1 : 2)) {
    return MakeInvalidModelError("expected 1 output if merge_outputs is set and 2 otherwise, but found {}",
                                 op.output_count());
  }
  TENON_ASSIGN(const Dim backward_units, cell.check(op, GetDirection(op, cell, true), batch));
  output.back() = merges ? output.back() + backward_units : backward_units;
  op.SetOutput(merges ? 0 : 1, std::move(output));
  return {};
}

Status EvaluateRecurrent(KernelContext& op, Unrolling unrolling, const Cell& cell) {
  const bool time_major = unrolling != Unrolling::kOneStep && op.attributes().Bool("time_major");
  for (int backward = 0; backward < (unrolling == Unrolling::kBothDirections ? 2 : 1); ++backward) {
    TENON_ASSIGN(const Pass pass, Pass::Create(op, GetDirection(op, cell, backward != 0), time_major));
    TENON_TRY(cell.run(op, pass));
  }
  return {};
}

}  // namespace

Result<Pass> Pass::Create(const KernelContext& op, const Direction& direction, bool time_major) {
  Pass pass(op, direction, time_major);
  int64_t max_column_count = 0;
  for (int input = 0; input < op.input_count(); ++input) {
    if (GetDynamicRangeQuantization(op, input) && op.input(input).rank() == 2)
      max_column_count = std::max(max_column_count, op.input(input).shape[1]);
  }
  TENON_ASSIGN(pass.rounded_rows_, op.Scratch<float>(pass.steps() * pass.batch() * max_column_count));
  return pass;
}

Pass::Pass(const KernelContext& op, const Direction& direction, bool time_major)
    : op_(op),
      direction_(direction),
      time_major_(time_major),
      steps_(op.input(0).rank() == 2 ? 1 : op.input(0).shape[time_major ? 0 : 1]),
      batch_(op.input(0).shape[time_major ? 1 : 0]) {}

int64_t Pass::GetFirstRow(int64_t step) const {
  return (direction_.backward ? steps_ - 1 - step : step) * (time_major_ ? batch_ : 1);
}

Matrix Pass::ReadAll(int input) const {
  return {op_.input(input).As<float>().data(), steps_ * batch_, op_.input(input).shape.back()};
}

Matrix Pass::GetStepRows(const Matrix& all, int64_t step) const {
  return {all.data + GetFirstRow(step) * all.columns, batch_, all.columns, GetRowStride() * all.columns};
}

void Pass::Write(int64_t step, std::span<const float> values) const {
  const MutableTensorView& output = op_.output(direction_.backward ? op_.output_count() - 1 : 0);
  const int64_t units = std::ssize(values) / batch_;
  const int64_t width = output.shape.back();  // More than `units` if both directions share the output.
  float* first = output.As<float>().data() + GetFirstRow(step) * width + (direction_.backward ? width - units : 0);
  for (int64_t row = 0; row < batch_; ++row)
    CopyAll(values.subspan(row * units, units), first + row * GetRowStride() * width);
}

void Pass::AccumulateWeightedRows(const Matrix& rows, int weights, std::span<float> sums) const {
  if (!GetDynamicRangeQuantization(op_, weights)) return ops::AccumulateWeightedRows(op_, rows, weights, sums);
  for (int64_t row = 0; row < rows.rows; ++row) {
    RoundToEightBits(GetQuantizationScheme(op_.attributes()), std::span(rows.Rows(row, 1).data, rows.columns),
                     rounded_rows_.subspan(row * rows.columns, rows.columns));
  }
  ops::AccumulateWeightedRows(op_, {rounded_rows_.data(), rows.rows, rows.columns}, weights, sums);
}

OpDef MakeRecurrentOp(const char* name, Unrolling unrolling, const Cell& cell, std::vector<Operand> inputs) {
  OpDef def = {.name = name,
               .types = kRealTypes,
               .inputs = std::move(inputs),
               .outputs = {Data("output")},
               .infer = [=](ShapeContext& op) { return InferRecurrent(op, unrolling, cell); },
               .evaluate = [=](KernelContext& op) { return EvaluateRecurrent(op, unrolling, cell); }};
  if (unrolling == Unrolling::kBothDirections) def.outputs.push_back(Data("backward_output").Optional());
  return def;
}

Status RequireState(const ShapeContext& op, int state, const Dim& batch, const Dim& size) {
  return RequireCount(op, state, batch * size,
                      "to hold the whole batch's state; a state's batch size is fixed on export");
}

}  // namespace tenon::ops
