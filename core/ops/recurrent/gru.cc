// Circle's GRU. As in ONE, which defines it, time is axis 0 and the activation tanh whatever the options say, and each
// run starts from the initial_state input. Weights hold the update, reset and candidate gates in that order.
#include <algorithm>
#include <cmath>

#include "core/base/copy.h"
#include "core/ops/recurrent/sequence.h"

namespace tenon::ops {
namespace {

// ONE calls operand 1 hidden_hidden and operand 3 hidden_input, but its kernels apply them as named here.
enum : uint8_t { kGruInput, kInputWeights, kInputBias, kRecurrentWeights, kRecurrentBias, kInitialState };

Status InferGru(ShapeContext& op) {
  TENON_TRY(op.RequireRank(kGruInput, 3));
  TENON_TRY(op.RequireRank(kRecurrentWeights, 2));
  const Shape& input = op.shape(kGruInput);
  const Dim& units = op.shape(kRecurrentWeights)[1];
  TENON_TRY(RequireWeights(op, kRecurrentWeights, 3 * units, units));
  TENON_TRY(RequireWeights(op, kInputWeights, 3 * units, input[2]));
  for (const int bias : {kRecurrentBias, kInputBias}) TENON_TRY(RequirePerChannel(op, bias, 3 * units));
  TENON_TRY(RequireState(op, kInitialState, input[1], units));
  op.SetOutput(0, {op.attributes().Bool("return_sequences") ? input[0] : 1, input[1], units});
  return {};
}

Status EvaluateGru(KernelContext& op) {
  TENON_ASSIGN(const Pass pass, Pass::Create(op, {}, /*time_major=*/true));
  const int64_t units = op.output().shape[2];
  const bool returns_sequences = op.attributes().Bool("return_sequences");
  // The last step's output, which is all there is without return_sequences.
  const std::span<float> state = op.output().As<float>().last(pass.batch() * units);
  CopyAll(GetFloats(op, kInitialState), state.begin());
  TENON_ASSIGN(const std::span<float> from_input, op.Scratch<float>(3 * std::ssize(state)));
  TENON_ASSIGN(const std::span<float> from_state, op.Scratch<float>(3 * std::ssize(state)));
  for (int64_t step = 0; step < pass.steps(); ++step) {
    FillRows(GetFloats(op, kInputBias), from_input);
    pass.AccumulateWeightedRows(pass.Read(kGruInput, step), kInputWeights, from_input);
    FillRows(GetFloats(op, kRecurrentBias), from_state);
    pass.AccumulateWeightedRows({state.data(), pass.batch(), units}, kRecurrentWeights, from_state);
    for (int64_t i = 0; i < std::ssize(state); ++i) {
      const int64_t first = i / units * 3 * units + i % units;
      const float update = Logistic(from_input[first] + from_state[first]);
      const float reset = Logistic(from_input[first + units] + from_state[first + units]);
      const float candidate = std::tanh(from_input[first + 2 * units] + reset * from_state[first + 2 * units]);
      state[i] = update * state[i] + (1 - update) * candidate;
    }
    if (returns_sequences && step + 1 < pass.steps()) pass.Write(step, state);
  }
  return {};
}

}  // namespace

void DefineGru(OpTable& table) {
  table.Add({.name = "GRU",
             .types = kRealTypes,
             .inputs = {Data("input"), Real("input_weights"), Real("input_bias").Optional(), Real("recurrent_weights"),
                        Real("recurrent_bias").Optional(), Real("initial_state")},
             .outputs = {Data("output")},
             .infer = InferGru,
             .evaluate = EvaluateGru});
}

}  // namespace tenon::ops
