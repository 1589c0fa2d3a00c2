#include "core/ops/recurrent/lstm_operands.h"

#include "core/ops/recurrent/fixed_point.h"

namespace tenon::ops {
namespace {

void DeclareWeights(std::vector<Operand>& inputs) {
  for (const char* name : {"input_weights", "recurrent_weights"}) {
    inputs.push_back(Real(name).Optional());
    inputs.insert(inputs.end(), 3, Real(name));
  }
  inputs.insert(inputs.end(), 3, Real("peephole_weights").Optional());
  inputs.insert(inputs.end(), 4, UnscaledBias("gate_bias"));
  inputs.push_back(Real("projection_weights").Optional());
  inputs.push_back(UnscaledBias("projection_bias"));
}

Status CheckGate(const ShapeContext& op, const LstmOperands& operands, Gate gate, const Direction& direction,
                 const Dim& cells, const Dim& units) {
  const int recurrent = operands.recurrent_weights(gate);
  if (op.has_input(operands.input_weights(gate)) != op.has_input(recurrent)) {
    return MakeInvalidModelError("the input gate requires both input and recurrent weights, or neither");
  }
  if (!op.has_input(recurrent)) return {};
  TENON_TRY(RequireWeights(op, operands.input_weights(gate), cells, op.shape(direction.input).back()));
  if (op.rank(recurrent) == 1) {
    for (const Dim& size : {cells, units})
      TENON_TRY(op.RequireDim(recurrent, 0, size, "as a square matrix's diagonal"));
  } else {
    TENON_TRY(RequireWeights(op, recurrent, cells, units));
  }
  if (op.has_input(direction.auxiliary)) {
    if (!op.has_input(operands.auxiliary_weights(gate)))
      return MakeInvalidModelError("input {} (auxiliary_weights) is omitted, but is required with an auxiliary input",
                                   operands.auxiliary_weights(gate));
    TENON_TRY(RequireWeights(op, operands.auxiliary_weights(gate), cells, op.shape(direction.auxiliary).back()));
  }
  for (const int input : {operands.peephole(gate), operands.bias(gate), operands.layer_norm(gate)})
    TENON_TRY(RequirePerChannel(op, input, cells));
  return {};
}

Status CheckQuantization(const ShapeContext& op) {
  const size_t intermediates = op.node().intermediates.size();
  if (kQuantized.Contains(op.input_tensor(0)) && intermediates != kWideGateIntermediates &&
      intermediates != kNarrowGateIntermediates) {
    return MakeInvalidModelError("a quantized LSTM requires {} or {} intermediate tensors, but the node has {}",
                                 kWideGateIntermediates, kNarrowGateIntermediates, intermediates);
  }
  return RequireConsistentQuantization(op);
}

}  // namespace

std::vector<Operand> LstmOperands::Declare(Unrolling unrolling) {
  const int directions = unrolling == Unrolling::kBothDirections ? 2 : 1;
  std::vector<Operand> inputs = {Data("input")};
  for (int i = 0; i < directions; ++i) DeclareWeights(inputs);
  for (int i = 0; i < directions; ++i) inputs.insert(inputs.end(), {State("output_state"), State("cell_state")});
  if (directions == 1) {
    inputs.insert(inputs.end(), 4, Real("layer_norm_weights").Optional());
  } else {
    inputs.push_back(Data("auxiliary_input").Optional());
    inputs.insert(inputs.end(), 8, Real("auxiliary_weights").Optional());
  }
  return inputs;
}

LstmOperands::LstmOperands(const Node& node, const Direction& direction) {
  if (node.def->inputs.size() <= kAuxiliaryInput) return;
  first_weights_ = direction.backward ? 18 : 1;
  first_state_ = direction.backward ? 37 : 35;
  first_layer_norm_ = kNoOperand;
  first_auxiliary_weights_ = direction.backward ? 44 : 40;
}

Result<Dim> CheckLstm(ShapeContext& op, const Direction& direction, const Dim& batch) {
  const LstmOperands operands(op.node(), direction);
  TENON_TRY(CheckQuantization(op));
  TENON_TRY(op.RequireRank(operands.input_weights(kOutputGate), 2));
  TENON_TRY(op.RequireRankAtLeast(operands.recurrent_weights(kOutputGate), 1));
  const Dim& cells = op.shape(operands.input_weights(kOutputGate))[0];
  const Dim& units = op.shape(operands.recurrent_weights(kOutputGate)).back();
  for (const Gate gate : kGates) TENON_TRY(CheckGate(op, operands, gate, direction, cells, units));
  if (!op.has_input(operands.projection_weights()) && ProvablyDifferent(cells, units)) {
    return MakeInvalidInputError(
        "projection weights are required when the output size ({}) differs from the cell count ({})", units.ToString(),
        cells.ToString());
  }
  TENON_TRY(RequireWeights(op, operands.projection_weights(), units, cells));
  TENON_TRY(RequirePerChannel(op, operands.projection_bias(), units));
  TENON_TRY(RequireState(op, operands.output_state(), batch, units));
  TENON_TRY(RequireState(op, operands.cell_state(), batch, cells));
  return units;
}

}  // namespace tenon::ops
