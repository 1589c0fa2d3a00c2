// Broadcasting operators, reductions and conversions.
#include <algorithm>

#include "core/export/encodings.h"
#include "core/export/lowerings.h"

namespace tenon::exporter {
namespace {

// `dims`, with leading extents of 1 up to `rank`.
Dims ExpandToRank(Dims dims, int rank) {
  dims.insert(dims.begin(), rank - dims.size(), 1);
  return dims;
}

// The first axis of each run of axes on which the same inputs broadcast. The last `kept_axis_count` are not merged.
std::vector<int> FindBroadcastRuns(const std::vector<Dims>& inputs, const Dims& output, int kept_axis_count) {
  std::vector<int> run_starts;
  int previous = -1;  // The last axis whose extent is not 1.
  for (int axis = 0; axis < std::ssize(output); ++axis) {
    const bool is_kept = axis >= std::ssize(output) - kept_axis_count;
    if (output[axis] == 1 && !is_kept) continue;
    const auto continues_run = [&](const Dims& input) {
      return (input[axis] == 1 && input[previous] == 1) ||
             (input[axis] == output[axis] && input[previous] == output[previous]);
    };
    if (is_kept || (previous >= 0 && !std::ranges::all_of(inputs, continues_run))) run_starts.push_back(axis);
    previous = axis;
  }
  return run_starts;
}

}  // namespace

// Also for BATCH_MATMUL, whose leading axes broadcast.
void LowerBroadcast(ModelBuilder& builder, plugin::Node node, Operator op) {
  const Dims output = builder.tensor(op.outputs[0]).dims;
  if (std::ssize(output) <= FindKernel(op.op)->max_rank) return builder.AddOperator(std::move(op));
  std::vector<Dims> inputs;
  inputs.reserve(op.inputs.size());
  for (const TensorIndex input : op.inputs)
    inputs.push_back(ExpandToRank(builder.tensor(input).dims, node.output().rank()));
  const std::vector<int> run_starts = FindBroadcastRuns(inputs, output, op.op == "BATCH_MATMUL" ? 2 : 0);
  for (size_t i = 0; i < inputs.size(); ++i) {
    op.inputs[i] = builder.Reshape(op.inputs[i], MergeAxes(builder, inputs[i], run_starts));
  }
  AddOperatorWithDims(builder, std::move(op), MergeAxes(builder, output, run_starts));
}

// Some readers of the format apply a vector of slopes to axis 1, as ONNX does.
void LowerPrelu(ModelBuilder& builder, plugin::Node node, Operator op) {
  if (node.input(1).rank() == 1 && node.output().rank() > 2) {
    op.inputs[1] =
        builder.Reshape(op.inputs[1], ExpandToRank(builder.tensor(op.inputs[1]).dims, node.output().rank() - 1));
  }
  LowerBroadcast(builder, node, std::move(op));
}

void LowerReduction(ModelBuilder& builder, plugin::Node node, Operator op) {
  std::optional<Dims> axes = FindResolved(builder, node, "axes", op.inputs[1]);
  if (axes && axes->empty()) {
    // Not every reader of the format takes an empty constant, so this reduces a new axis of extent 1.
    const TensorIndex input = op.inputs[0];
    const Dims& dims = builder.tensor(input).dims;
    op.inputs[0] = builder.Reshape(input, ExpandToRank(dims, static_cast<int>(dims.size()) + 1));
    op.attributes.Set("keep_dims", int64_t{0});
    axes = {0};
  }
  if (axes) op.inputs[1] = builder.AddIntegers(*axes);
  builder.AddOperator(std::move(op));
}

// QUANTIZE and DEQUANTIZE, which in Tenon convert between any two encodings.
void LowerRequantization(ModelBuilder& builder, plugin::Node node, Operator op) {
  const auto is_wide_integer = [](plugin::Tensor tensor) { return tensor.type() == TENON_INT32; };
  if (is_wide_integer(node.input(0)) || is_wide_integer(node.output())) {
    ThrowUnsupported("an operand has type int32; expected float32, or a quantized type of 8 or 16 bits");
  }
  const Tensor& input = builder.tensor(op.inputs[0]);
  const Tensor& output = builder.tensor(op.outputs[0]);
  const auto is_8_bit = [](const Tensor& tensor) {
    return (tensor.type == TENON_INT8 || tensor.type == TENON_UINT8) && tensor.scales.size() == 1;
  };
  if (is_8_bit(input) && is_8_bit(output)) return builder.AddOperator({"QUANTIZE", op.inputs, op.outputs});
  if (output.is_encoded()) return Encode(builder, Decode(builder, op.inputs[0]), op.outputs[0]);
  if (input.is_encoded() && !input.is_constant && input.block_size == 0) {
    return builder.AddOperator({input.type == TENON_BFLOAT16 ? "CAST" : "DEQUANTIZE", op.inputs, op.outputs});
  }
  builder.AddReshape(Decode(builder, op.inputs[0]), op.outputs[0]);
}

// tenon.round. QUANTIZE would round ties to even in some kernels, so this adds just under a half and truncates.
void LowerRound(ModelBuilder& builder, plugin::Node node, Operator op) {
  const TenonType type = node.output().type();
  const auto level_count = static_cast<float>(1 << plugin::GetTypeTraits(type).bits);
  const float min = type == TENON_UINT8 ? 0 : -level_count / 2;
  const TensorIndex half = builder.Apply("MUL", {builder.Apply("SIGN", op.inputs), builder.AddScalar(0x1.fffffep-2F)});
  TensorIndex values = builder.Apply("ADD", {op.inputs[0], half});
  values = builder.Apply("MAXIMUM", {values, builder.AddScalar(min)});
  values = builder.Apply("MINIMUM", {values, builder.AddScalar(min + level_count - 1)});
  builder.AddOperator({"CAST", {values}, op.outputs});
}

}  // namespace tenon::exporter
