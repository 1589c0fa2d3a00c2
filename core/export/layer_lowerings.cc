// Convolutions, FULLY_CONNECTED, and Circle's norms.
#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/export/lowerings.h"

namespace tenon::exporter {
namespace {

// The positions of a layer's operands. The weights are always input 1.
size_t GetDataPosition(const Operator& op) { return op.op == "TRANSPOSE_CONV" || op.op == "CONV_3D_TRANSPOSE" ? 2 : 0; }
size_t GetBiasPosition(const Operator& op) { return GetDataPosition(op) == 0 ? 2 : 3; }

// The ABI implies the scales of an integer bias: the input's times the weights'.
void SetBiasScales(ModelBuilder& builder, Operator& op) {
  const size_t position = GetBiasPosition(op);
  if (op.input(position) == kOmitted) return;
  Tensor bias = builder.tensor(op.inputs[position]);
  const Tensor& input = builder.tensor(op.inputs[GetDataPosition(op)]);
  const Tensor& weights = builder.tensor(op.inputs[1]);
  if ((bias.type != TENON_INT32 && bias.type != TENON_INT64) || !input.is_quantized()) return;
  if (!weights.is_quantized() || weights.block_size > 0) {
    ThrowUnsupported("the bias is an integer, but the weights have no scale per tensor or channel");
  }
  std::vector<float> scales(std::from_range, weights.scales);
  for (float& scale : scales) scale *= input.scales[0];
  bias.zero_points = builder.Store(std::vector<int32_t>(scales.size()));
  bias.scales = builder.Store(std::move(scales));
  bias.quantized_axis = std::max(bias.rank() - 1, 0);
  if (bias.is_constant) {
    op.inputs[position] = builder.AddTensor(std::move(bias));  // Another layer may share it.
  } else {
    builder.tensor(op.inputs[position]) = std::move(bias);
  }
}

void AddZeroBias(ModelBuilder& builder, Operator& op) {
  const Tensor& input = builder.tensor(op.inputs[GetDataPosition(op)]);
  const int64_t channel_count = builder.GetExtent(builder.tensor(op.outputs[0]).dims.back());
  op.inputs.resize(GetBiasPosition(op));
  op.inputs.push_back(
      builder.AddIntegers(Dims(channel_count), {channel_count}, input.type == TENON_INT16 ? TENON_INT64 : TENON_INT32));
  if (input.type == TENON_FLOAT32) builder.tensor(op.inputs.back()).type = TENON_FLOAT32;  // Zero has the same bits.
  SetBiasScales(builder, op);
}

// Adds a layer whose bias, if it has one, is a vector of a type that the kernel expects.
void AddLayer(ModelBuilder& builder, Operator op) {
  const size_t position = GetBiasPosition(op);
  if (op.input(position) != kOmitted) {
    const TenonType input_type = builder.tensor(op.inputs[GetDataPosition(op)]).type;
    const Tensor& bias = builder.tensor(op.inputs[position]);
    if (input_type == TENON_INT16 && bias.type == TENON_INT32 && op.op != "DEPTHWISE_CONV_2D") {
      op.attributes.Set("quantized_bias_type", std::string("INT32"));
    } else if (const TenonType expected = input_type == TENON_FLOAT32 ? TENON_FLOAT32
                                          : input_type == TENON_INT16 ? TENON_INT64
                                                                      : TENON_INT32;
               bias.type != expected) {
      ThrowUnsupported("the bias has type {}; expected {}", plugin::GetTypeName(bias.type),
                       plugin::GetTypeName(expected));
    }
    if (bias.rank() != 1) op.inputs[position] = builder.Reshape(op.inputs[position], MergeAxes(builder, bias.dims, {}));
  }
  builder.AddOperator(std::move(op));
}

// MediaPipe's Convolution2DTransposeBias is a TRANSPOSE_CONV whose options are three int32.
void ConvertMediaPipeOperator(Operator& op) {
  constexpr int32_t kSamePadding = 1;
  std::array<int32_t, 3> options = {};
  std::memcpy(options.data(), op.attributes.Text("custom_options").data(), sizeof options);
  const auto [padding, stride_w, stride_h] = options;
  op = {"TRANSPOSE_CONV",
        {kOmitted, op.inputs[1], op.inputs[0], op.input(2)},
        op.outputs,
        {{"padding", std::string(padding == kSamePadding ? "SAME" : "VALID")},
         {"stride_w", int64_t{stride_w}},
         {"stride_h", int64_t{stride_h}}}};
}

// In a disconnected model, an unknown dimension of a layer's input must fit its weights and output.
void SetPlaceholder(ModelBuilder& builder, TensorIndex input, int axis, int64_t extent) {
  Dims& dims = builder.tensor(input).dims;
  if (!dims.empty() && dims[axis] < 0) dims[axis] = extent;
}

void SetTransposedPlaceholders(ModelBuilder& builder, const Operator& op) {
  const Dims filter = builder.GetExtents(builder.tensor(op.inputs[1]).dims);
  const Dims output = builder.GetExtents(builder.tensor(op.outputs[0]).dims);
  const int last_axis = static_cast<int>(output.size()) - 1;
  for (int axis = 1; axis < last_axis; ++axis) {
    const int64_t stride = op.attributes.Int(std::array{"stride_w", "stride_h", "stride_d"}[last_axis - 1 - axis]);
    const int64_t window = op.attributes.Text("padding") == "VALID" ? filter[last_axis == 3 ? axis : axis - 1] : 1;
    SetPlaceholder(builder, op.inputs[2], axis, std::max<int64_t>(output[axis] - window, 0) / stride + 1);
  }
  SetPlaceholder(builder, op.inputs[2], last_axis, filter.back());
}

TensorIndex AddMean(ModelBuilder& builder, TensorIndex input, const Dims& axes) {
  Dims dims = builder.tensor(input).dims;
  for (const int64_t axis : axes) dims[axis] = 1;
  const TensorIndex mean = builder.AddTensorLike(input, dims);
  builder.AddOperator({"MEAN", {input, builder.AddIntegers(axes)}, {mean}, {{"keep_dims", int64_t{1}}}});
  return mean;
}

}  // namespace

void PrepareLayer(ModelBuilder& builder, Operator& op) {
  if (op.op == "Convolution2DTransposeBias") ConvertMediaPipeOperator(op);
  SetBiasScales(builder, op);
  if (!builder.is_disconnected()) return;
  if (GetDataPosition(op) != 0) return SetTransposedPlaceholders(builder, op);
  SetPlaceholder(builder, op.inputs[0], builder.tensor(op.inputs[0]).rank() - 1,
                 builder.tensor(op.inputs[1]).dims.back());
}

void LowerConvolution(ModelBuilder& builder, plugin::Node node, Operator op) {
  if (node.Text("padding") == "EXPLICIT") {
    const std::span<const int64_t> margins = node.Ints("explicit_padding");
    Dims dims = builder.tensor(op.inputs[0]).dims;
    for (size_t i = 0; i < margins.size(); ++i) {
      int64_t& dim = dims[1 + i / 2];
      if (dim >= 0) dim += margins[i];
    }
    const TensorIndex amounts =
        builder.AddIntegers({0, 0, margins[0], margins[1], margins[2], margins[3], 0, 0}, {4, 2});
    const TensorIndex padded = builder.AddTensorLike(op.inputs[0], dims);
    builder.AddOperator({"PAD", {op.inputs[0], amounts}, {padded}});
    op.inputs[0] = padded;
    op.attributes.Set("padding", std::string("VALID"));
  }
  if (op.op == "DEPTHWISE_CONV_2D") {
    const int64_t channel_count = builder.GetExtent(node.input(1).dim(3));

    op.attributes.Set("depth_multiplier",
                      channel_count / std::max<int64_t>(builder.GetExtent(builder.tensor(op.inputs[0]).dims[3]), 1));
  }
  if (op.input(2) == kOmitted) AddZeroBias(builder, op);
  AddLayer(builder, std::move(op));
}

void LowerTransposedConvolution(ModelBuilder& builder, plugin::Node /*node*/, Operator op) {
  // A constant output shape has the batch size of the file, so it is rewritten too.
  if (op.inputs[0] == kOmitted || builder.tensor(op.inputs[0]).is_constant) {
    op.inputs[0] = builder.AddIntegers(builder.GetExtents(builder.tensor(op.outputs[0]).dims));
  }

  if (op.input(3) == kOmitted) op.inputs.resize(3);
  AddLayer(builder, std::move(op));
}

void LowerFullyConnected(ModelBuilder& builder, plugin::Node /*node*/, Operator op) {
  op.inputs.resize(3, kOmitted);
  AddLayer(builder, std::move(op));
}

void LowerA4w2FullyConnected(ModelBuilder& builder, plugin::Node node, Operator op) {
  flexbuffers::Builder map;
  map.Map([&] {
    map.String("spec", std::string(node.Text("quant_spec")));
    map.Float("act_dilation", node.Float("act_dilation"));
  });
  map.Finish();
  op.op = "FULLY_CONNECTED";
  op.attributes.Set("quant_spec", std::string(map.GetBuffer().begin(), map.GetBuffer().end()));
  LowerFullyConnected(builder, node, std::move(op));
}

// RMS_NORM is over the last axis. INSTANCE_NORM also centers, and is over the spatial axes.
void LowerNorm(ModelBuilder& builder, plugin::Node node, Operator op) {
  const bool is_instance_norm = op.op == "INSTANCE_NORM";
  const int rank = node.input(0).rank();
  const Dims axes = is_instance_norm && rank == 4 ? Dims{1, 2} : Dims{rank - 1};
  const auto reshape_to_channels = [&](TensorIndex parameter) {
    Dims dims = MergeAxes(builder, builder.tensor(parameter).dims, {});
    if (is_instance_norm && rank == 3) dims.push_back(1);
    return builder.Reshape(parameter, dims);
  };
  TensorIndex values = op.inputs[0];
  if (is_instance_norm) values = builder.Apply("SUB", {values, AddMean(builder, values, axes)});
  const TensorIndex variance = AddMean(builder, builder.Apply("MUL", {values, values}), axes);
  const TensorIndex deviation =
      builder.Apply("SQRT", {builder.Apply("ADD", {variance, builder.AddScalar(node.Float("epsilon"))})});
  values = builder.Apply("DIV", {values, deviation});
  if (is_instance_norm) values = builder.Apply("MUL", {values, reshape_to_channels(op.inputs[1])});
  builder.AddOperator({is_instance_norm ? "ADD" : "MUL",
                       {values, reshape_to_channels(op.inputs[is_instance_norm ? 2 : 1])},
                       op.outputs,
                       op.attributes});
}

}  // namespace tenon::exporter
