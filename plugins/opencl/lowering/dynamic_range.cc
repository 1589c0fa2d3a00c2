#include "lowering/dynamic_range.h"

#include "lowering/reductions.h"

namespace tenon::opencl {

bool RoundsActivations(Node node) {
  const Tensor weights = node.input(1);
  if (!weights || !weights.is_quantized() || weights.type() == TENON_FLOAT32) return false;
  if (node.op() == "CONV_2D") return weights.scales().size() > 1;
  return node.op() == "FULLY_CONNECTED" && node.Int("asymmetric_quantize_inputs") != 0;
}

Operand PrepareActivations(LaunchListBuilder& builder, Node node, int64_t run) {
  const Tensor tensor = node.input(0);
  const Operand input = builder.GetOperand(tensor);
  if (!RoundsActivations(node) || tensor.count() == 0) return input;
  const int64_t runs = tensor.count() / run;
  const auto extreme = [&](BinaryFunction function) {
    const Operand result = builder.AddTemporary(runs);
    AddReduction(builder, function, {input, Dims{runs, run}}, Dims{1}, result);
    return result;
  };
  const Operands operands = {input, extreme(kMinimum), extreme(kMaximum), builder.AddTemporary(tensor.count())};
  builder.Add(kRoundLevels, runs * CountVectors(run), RoundParameters{run}, operands);
  return operands.back();
}

}  // namespace tenon::opencl
