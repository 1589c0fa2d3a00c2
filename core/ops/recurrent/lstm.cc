// The full LSTM cell, for LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM and BIDIRECTIONAL_SEQUENCE_LSTM.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/copy.h"
#include "core/ops/recurrent/fixed_point.h"
#include "core/ops/recurrent/lstm_operands.h"
#include "core/ops/support/activation.h"
#include "core/ops/support/vector_math.h"

namespace tenon::ops {
namespace {

constexpr FixedPoint kActivationInput = {.scale = 0x1p-12F, .bits = 16};
constexpr FixedPoint kActivationOutput = {.scale = 0x1p-15F, .bits = 16};

// The format of each intermediate value of an integer cell. A float cell has the defaults, which do not round.
struct Precision {
  struct GatePrecision {
    FixedPoint input_product;
    FixedPoint recurrent_product;
    FixedPoint sum;
    FixedPoint normalized;
    float bias_scale = 1;
  };

  std::array<GatePrecision, 4> gates;
  FixedPoint cell;
  FixedPoint hidden;
  FixedPoint output;
};

Precision GetIntegerPrecision(const KernelContext& op, const LstmOperands& operands) {
  const auto intermediate = [&](int index, int bits) {
    return FixedPoint::FromTensor(op.graph().tensors[op.node().intermediates[index]], bits);
  };
  const auto scale = [&](int input) { return FixedPoint::FromInput(op, input).scale; };
  const bool is_narrow = op.node().intermediates.size() == kNarrowGateIntermediates;
  Precision precision = {.cell = FixedPoint::FromInput(op, operands.cell_state()),
                         .hidden = is_narrow ? kActivationOutput : intermediate(4, 8),
                         .output = FixedPoint::FromInput(op, operands.output_state())};
  // Files are calibrated for kernels that negate this zero point ahead of a projection.
  if (op.has_input(operands.projection_weights())) precision.hidden.zero_point *= -1;
  for (const Gate gate : kGates) {
    constexpr float kNormalizedScale = 0x1p-10F;
    const float normalized_bias_scale = scale(operands.layer_norm(gate)) * kNormalizedScale;
    if (is_narrow) {
      precision.gates[gate] = {intermediate(3 * gate + 1, 8), intermediate(3 * gate + 2, 8), intermediate(3 * gate, 16),
                               kActivationInput, normalized_bias_scale};
    } else if (op.has_input(operands.layer_norm(gate))) {
      const FixedPoint sum = {.scale = intermediate(gate, 16).scale, .bits = intermediate(gate, 16).bits};
      precision.gates[gate] = {sum, {}, sum, kActivationInput, normalized_bias_scale};
    } else {
      precision.gates[gate] = {
          kActivationInput, {}, kActivationInput, {}, scale(0) * scale(operands.input_weights(gate))};
    }
  }
  return precision;
}

// Adds `values` times `weights`, element by element, with the weights repeated for each row.
void AddScaled(std::span<const float> values, std::span<const float> weights, std::span<float> sums) {
  for (size_t row = 0; row < sums.size(); row += weights.size()) {
    for (size_t i = 0; i < weights.size(); ++i) sums[row + i] += values[row + i] * weights[i];
  }
}

void NormalizeRows(std::span<const float> weights, std::span<const float> bias, std::span<float> values) {
  constexpr float kEpsilon = 1e-8F;
  const auto size = static_cast<float>(weights.size());
  for (size_t start = 0; start < values.size(); start += weights.size()) {
    const std::span<float> row = values.subspan(start, weights.size());
    float sum = 0;
    for (const float value : row) sum += value;
    float squares = 0;
    for (float& value : row) {
      value -= sum / size;
      squares += value * value;
    }
    const float scale = 1 / std::sqrt(squares / size + kEpsilon);
    for (size_t i = 0; i < row.size(); ++i) row[i] = row[i] * scale * weights[i] + (bias.empty() ? 0 : bias[i]);
  }
}

class Lstm {
 public:
  Lstm(KernelContext& op, const Pass& pass)
      : op_(op),
        pass_(pass),
        operands_(op.node(), pass.direction()),
        output_(op.state(operands_.output_state()).As<float>()),
        cell_(op.state(operands_.cell_state()).As<float>()),
        activation_(GetActivation(op.attributes())) {}

  Status Run() {
    TENON_TRY(Prepare());
    for (int64_t step = 0; step < pass_.steps(); ++step) {
      UpdateCell(step);
      UpdateOutput(step);
      pass_.Write(step, output_);
    }
    return {};
  }

 private:
  Status Prepare() {
    if (FixedPoint::FromInput(op_, 0).bits != 0) {
      precision_ = GetIntegerPrecision(op_, operands_);
      activation_ = Activation::kTanh;  // Integer cells ignore the activation option.
    }
    for (const Gate gate : kGates) {
      TENON_ASSIGN(gates_[gate], op_.Scratch<float>(std::ssize(cell_)));
      TENON_ASSIGN(biases_[gate], ReadScaledBias(op_, operands_.bias(gate), precision_.gates[gate].bias_scale));
      if (op_.has_input(operands_.input_weights(gate))) TENON_TRY(ComputeInputProducts(gate));
    }
    const float projection_scale =
        precision_.hidden.scale * FixedPoint::FromInput(op_, operands_.projection_weights()).scale;
    TENON_ASSIGN(projection_bias_, ReadScaledBias(op_, operands_.projection_bias(), projection_scale));
    TENON_ASSIGN(activated_cell_, op_.Scratch<float>(std::ssize(cell_)));
    return {};
  }

  // A gate's input product does not depend on the state, so one GEMM covers all time steps.
  Status ComputeInputProducts(Gate gate) {
    const Direction& direction = pass_.direction();
    TENON_ASSIGN(const std::span<float> sums, op_.Scratch<float>(pass_.steps() * std::ssize(cell_)));
    FillRows(op_.has_input(operands_.layer_norm(gate)) ? std::span<const float>() : biases_[gate], sums);
    pass_.AccumulateWeightedRows(pass_.ReadAll(direction.input), operands_.input_weights(gate), sums);
    if (op_.has_input(direction.auxiliary)) {
      pass_.AccumulateWeightedRows(pass_.ReadAll(direction.auxiliary), operands_.auxiliary_weights(gate), sums);
    }
    precision_.gates[gate].input_product.Round(sums);
    input_products_[gate] = {sums.data(), pass_.steps() * pass_.batch(), std::ssize(cell_) / pass_.batch()};
    return {};
  }

  Matrix ViewAsMatrix(std::span<const float> values) const {
    return {values.data(), pass_.batch(), std::ssize(values) / pass_.batch()};
  }

  void ComputeRecurrentProduct(Gate gate, std::span<float> sums) {
    const int weights = operands_.recurrent_weights(gate);
    FillRows({}, sums);
    if (op_.input(weights).rank() == 1) {
      AddScaled(output_, GetFloats(op_, weights), sums);
    } else {
      pass_.AccumulateWeightedRows(ViewAsMatrix(output_), weights, sums);
    }
    precision_.gates[gate].recurrent_product.Round(sums);
  }

  std::span<float> ComputeGate(Gate gate, int64_t step) {
    const Precision::GatePrecision& precision = precision_.gates[gate];
    const std::span<float> sums = gates_[gate];
    ComputeRecurrentProduct(gate, sums);
    const Matrix input_products = pass_.GetStepRows(input_products_[gate], step);
    for (int64_t row = 0; row < input_products.rows; ++row) {
      const std::span<float> units = sums.subspan(row * input_products.columns, input_products.columns);
      std::transform(units.begin(), units.end(), input_products.Rows(row, 1).data, units.begin(), std::plus());
    }
    precision.sum.Round(sums);
    if (op_.has_input(operands_.peephole(gate))) {
      AddScaled(cell_, GetFloats(op_, operands_.peephole(gate)), sums);
      precision.sum.Round(sums);
    }
    if (op_.has_input(operands_.layer_norm(gate))) {
      NormalizeRows(GetFloats(op_, operands_.layer_norm(gate)), biases_[gate], sums);
      precision.normalized.Round(sums);
    }
    if (gate == kCellGate) {
      Activate(activation_, sums);
    } else {
      vector_math::Logistic(sums, sums);
    }
    return sums;
  }

  void UpdateCell(int64_t step) {
    const bool is_coupled = !op_.has_input(operands_.input_weights(kInputGate));
    const std::span<const float> input_gate = is_coupled ? std::span<float>() : ComputeGate(kInputGate, step);
    const std::span<const float> forget_gate = ComputeGate(kForgetGate, step);
    const std::span<const float> candidate = ComputeGate(kCellGate, step);
    for (size_t i = 0; i < cell_.size(); ++i)
      cell_[i] = forget_gate[i] * cell_[i] + (is_coupled ? 1 - forget_gate[i] : input_gate[i]) * candidate[i];
    precision_.cell.Clip(op_.attributes().Float("cell_clip"), cell_);
    precision_.cell.Round(cell_);
  }

  void UpdateOutput(int64_t step) {
    const std::span<float> hidden = ComputeGate(kOutputGate, step);
    CopyAll(cell_, activated_cell_.begin());
    Activate(activation_, activated_cell_);
    std::ranges::transform(hidden, activated_cell_, hidden.begin(), std::multiplies());
    precision_.hidden.Round(hidden);
    if (op_.has_input(operands_.projection_weights())) {
      FillRows(projection_bias_, output_);
      pass_.AccumulateWeightedRows(ViewAsMatrix(hidden), operands_.projection_weights(), output_);
      precision_.output.Clip(op_.attributes().Float("proj_clip"), output_);
    } else {
      CopyAll(hidden, output_.begin());
      precision_.hidden.Reinterpret(output_, precision_.output);
    }
    precision_.output.Round(output_);
  }

  KernelContext& op_;
  const Pass& pass_;
  LstmOperands operands_;
  std::span<float> output_;
  std::span<float> cell_;
  Activation activation_;
  Precision precision_;
  std::array<Matrix, 4> input_products_ = {};
  std::array<std::span<float>, 4> gates_;
  std::array<std::span<const float>, 4> biases_;
  std::span<const float> projection_bias_;
  std::span<float> activated_cell_;
};

}  // namespace

void DefineLstm(OpTable& table) {
  Cell cell = {.check = CheckLstm, .run = [](KernelContext& op, const Pass& pass) { return Lstm(op, pass).Run(); }};
  const auto define = [&](const char* name, Unrolling unrolling) {
    table.Add(MakeRecurrentOp(name, unrolling, cell, LstmOperands::Declare(unrolling)));
  };
  define("LSTM", Unrolling::kOneStep);
  define("UNIDIRECTIONAL_SEQUENCE_LSTM", Unrolling::kForwards);
  cell.auxiliary_input = LstmOperands::kAuxiliaryInput;
  cell.auxiliary_weights = LstmOperands::kAuxiliaryInput + 1 + kForgetGate;
  define("BIDIRECTIONAL_SEQUENCE_LSTM", Unrolling::kBothDirections);
}

}  // namespace tenon::ops
