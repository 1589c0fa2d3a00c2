// BASIC_LSTM, the loader's name for an LSTM whose kernel_type is BASIC: one step, with one matrix for all four gates.
#include <algorithm>
#include <cmath>

#include "core/base/copy.h"
#include "core/ops/recurrent/sequence.h"

namespace tenon::ops {
namespace {

enum : uint8_t { kInput, kOutputState, kWeights, kBias, kCellState };
enum : uint8_t { kOutput, kCell, kConcatenatedInputs, kGateSums };

Status InferBasicLstm(ShapeContext& op) {
  TENON_TRY(op.RequireRank(kInput, 2));
  TENON_TRY(op.RequireRank(kOutputState, 2));
  const Dim& batch = op.shape(kInput)[0];
  const Dim& units = op.shape(kOutputState)[1];
  const Dim concatenated = op.shape(kInput)[1] + units;
  for (const int state : {kOutputState, kCellState})
    TENON_TRY(op.RequireShape(state, {batch, units}, "for one state row per batch entry"));
  TENON_TRY(RequireWeights(op, kWeights, 4 * units, concatenated));
  TENON_TRY(RequirePerChannel(op, kBias, 4 * units));
  op.SetOutput(kOutput, {batch, units});
  op.SetOutput(kCell, {batch, units});
  op.SetOutput(kConcatenatedInputs, {batch, concatenated});
  op.SetOutput(kGateSums, {batch, 4 * units});
  return {};
}

Status EvaluateBasicLstm(KernelContext& op) {
  const int64_t batch = op.input(kInput).shape[0];
  const int64_t features = op.input(kInput).shape[1];
  const int64_t units = op.input(kOutputState).shape[1];
  const std::span<float> output = op.state(kOutputState).As<float>();
  const std::span<float> cell = op.state(kCellState).As<float>();
  float* const concatenated = op.output(kConcatenatedInputs).As<float>().data();
  for (int64_t row = 0; row < batch; ++row) {
    float* start = concatenated + row * (features + units);
    CopyAll(GetFloats(op, kInput).subspan(row * features, features), start);
    CopyAll(output.subspan(row * units, units), start + features);
  }
  const std::span<float> sums = op.output(kGateSums).As<float>();
  FillRows(GetFloats(op, kBias), sums);
  AccumulateWeightedRows(op, {concatenated, batch, features + units}, kWeights, sums);

  for (int64_t i = 0; i < batch * units; ++i) {
    const auto gate = [&](int64_t index) { return sums[(i / units * 4 + index) * units + i % units]; };
    cell[i] = Logistic(gate(0)) * std::tanh(gate(1)) + Logistic(gate(2)) * cell[i];
    output[i] = Logistic(gate(3)) * std::tanh(cell[i]);
  }
  CopyAll(output, op.output(kOutput).As<float>().begin());
  CopyAll(cell, op.output(kCell).As<float>().begin());
  return {};
}

}  // namespace

void DefineBasicLstm(OpTable& table) {
  table.Add({.name = "BASIC_LSTM",
             .types = kRealTypes,
             .inputs = {Data("input"), State("output_state"), Real("weights"), Bias(), State("cell_state")},
             .outputs = {Data("output"), Real("cell"), Real("joined_inputs"), Real("gate_sums")},
             .infer = InferBasicLstm,
             .evaluate = EvaluateBasicLstm});
}

}  // namespace tenon::ops
