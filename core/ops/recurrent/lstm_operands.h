// The operand indices and shape checks of the full LSTM cell.
#pragma once

#include <vector>

#include "core/ops/recurrent/sequence.h"

namespace tenon::ops {

// Each group of operands is in this order. Without input weights, the input gate is one minus the forget gate.
enum Gate : uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate };
inline constexpr Gate kGates[] = {kInputGate, kForgetGate, kCellGate, kOutputGate};

class LstmOperands {
 public:
  static constexpr int kAuxiliaryInput = 39;

  static std::vector<Operand> Declare(Unrolling unrolling);

  LstmOperands(const Node& node, const Direction& direction);

  int input_weights(Gate gate) const { return first_weights_ + gate; }
  int recurrent_weights(Gate gate) const { return first_weights_ + 4 + gate; }
  int peephole(Gate gate) const {
    return gate == kCellGate ? kNoOperand : first_weights_ + 8 + (gate == kOutputGate ? 2 : gate);
  }
  int bias(Gate gate) const { return first_weights_ + 11 + gate; }
  int projection_weights() const { return first_weights_ + 15; }
  int projection_bias() const { return first_weights_ + 16; }
  int output_state() const { return first_state_; }
  int cell_state() const { return first_state_ + 1; }
  int layer_norm(Gate gate) const { return first_layer_norm_ + gate; }
  int auxiliary_weights(Gate gate) const { return first_auxiliary_weights_ + gate; }

 private:
  int first_weights_ = 1;
  int first_state_ = 18;
  int first_layer_norm_ = 20;
  int first_auxiliary_weights_ = kNoOperand;
};

// An integer cell has one of these numbers of intermediate tensors, which say how wide its gates' products are.
inline constexpr size_t kWideGateIntermediates = 5;
inline constexpr size_t kNarrowGateIntermediates = 12;

Result<Dim> CheckLstm(ShapeContext& op, const Direction& direction, const Dim& batch);

}  // namespace tenon::ops
