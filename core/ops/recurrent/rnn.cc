// The fully connected (Elman) recurrent cell, for RNN, UNIDIRECTIONAL_SEQUENCE_RNN and BIDIRECTIONAL_SEQUENCE_RNN.
#include <algorithm>

#include "core/base/copy.h"
#include "core/ops/recurrent/sequence.h"
#include "core/ops/support/activation.h"

namespace tenon::ops {
namespace {

constexpr int kAuxiliaryInput = 9;

struct RnnOperands {
  explicit RnnOperands(const Direction& direction)
      : weights(direction.backward ? 5 : 1), auxiliary_weights(kAuxiliaryInput + (direction.backward ? 2 : 1)) {}

  int weights;
  int recurrent_weights = weights + 1;
  int bias = weights + 2;
  int state = weights + 3;
  int auxiliary_weights;
};

Result<Dim> CheckRnn(ShapeContext& op, const Direction& direction, const Dim& batch) {
  const RnnOperands operands(direction);
  TENON_TRY(op.RequireRank(operands.weights, 2));
  const Dim& units = op.shape(operands.weights)[0];
  TENON_TRY(RequireWeights(op, operands.weights, units, op.shape(direction.input).back()));
  TENON_TRY(RequireWeights(op, operands.recurrent_weights, units, units));
  TENON_TRY(RequirePerChannel(op, operands.bias, units));
  TENON_TRY(RequireState(op, operands.state, batch, units));
  if (op.has_input(direction.auxiliary)) {
    if (!op.has_input(operands.auxiliary_weights))
      return MakeInvalidModelError("only one direction has auxiliary weights; expected both or neither");
    TENON_TRY(RequireWeights(op, operands.auxiliary_weights, units, op.shape(direction.auxiliary).back()));
  }
  return units;
}

Status RunRnn(KernelContext& op, const Pass& pass) {
  const Direction& direction = pass.direction();
  const RnnOperands operands(direction);
  const Activation activation = GetActivation(op.attributes());
  const std::span<float> state = op.state(operands.state).As<float>();
  TENON_ASSIGN(const std::span<float> sums, op.Scratch<float>(std::ssize(state)));
  for (int64_t step = 0; step < pass.steps(); ++step) {
    FillRows(GetFloats(op, operands.bias), sums);
    pass.AccumulateWeightedRows(pass.Read(direction.input, step), operands.weights, sums);
    if (op.has_input(direction.auxiliary))
      pass.AccumulateWeightedRows(pass.Read(direction.auxiliary, step), operands.auxiliary_weights, sums);
    pass.AccumulateWeightedRows({state.data(), pass.batch(), op.input(operands.weights).shape[0]},
                                operands.recurrent_weights, sums);
    Activate(activation, sums);
    CopyAll(sums, state.begin());
    pass.Write(step, state);
  }
  return {};
}

}  // namespace

void DefineRnn(OpTable& table) {
  const auto one_direction = {Real("weights"), Real("recurrent_weights"), Real("bias").Optional(), State("state")};
  std::vector<Operand> inputs = {Data("input")};
  inputs.insert(inputs.end(), one_direction);
  table.Add(MakeRecurrentOp("RNN", Unrolling::kOneStep, {CheckRnn, RunRnn}, inputs));
  table.Add(MakeRecurrentOp("UNIDIRECTIONAL_SEQUENCE_RNN", Unrolling::kForwards, {CheckRnn, RunRnn}, inputs));

  inputs.insert(inputs.end(), one_direction);
  inputs.push_back(Data("auxiliary_input").Optional());
  inputs.insert(inputs.end(), 2, Real("auxiliary_weights").Optional());
  table.Add(MakeRecurrentOp("BIDIRECTIONAL_SEQUENCE_RNN", Unrolling::kBothDirections,
                            {CheckRnn, RunRnn, kAuxiliaryInput, kAuxiliaryInput + 1}, inputs));
}

}  // namespace tenon::ops
