#include "core/export/encodings.h"

#include <algorithm>
#include <cmath>

namespace tenon::exporter {
namespace {

bool IsSymmetric(const Tensor& tensor) {
  return std::ranges::all_of(tensor.zero_points, [](int32_t zero_point) { return zero_point == 0; });
}

bool HaveSameScale(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(a.scales, b.scales) && std::ranges::equal(a.zero_points, b.zero_points);
}

bool HasRequiredRange(const Tensor& output, ScaleRule rule) {
  if (rule != ScaleRule::kUnit && rule != ScaleRule::kSigned && rule != ScaleRule::kLog) return true;
  if (output.type == TENON_INT16) return output.scales[0] == 0x1p-15F;
  const int32_t zero_level = output.zero_points[0] + (output.type == TENON_INT8 ? 128 : 0);
  if (rule == ScaleRule::kUnit) return output.scales[0] == 0x1p-8F && zero_level == 0;
  if (rule == ScaleRule::kSigned) return output.scales[0] == 0x1p-7F && zero_level == 128;
  return output.scales[0] == 0x1p-4F && zero_level == 255;
}

// LiteRT stores the scales of blocks as float16.
bool IsNormalFloat16(float value) {
  int exponent = 0;
  const float significand = std::ldexp(std::frexp(value, &exponent), 11);
  return value > 0 && exponent >= -13 && exponent <= 16 && significand == std::trunc(significand);
}

bool HasChannelScales(std::string_view op, const Tensor& weights) {
  return weights.block_size == 0 &&
         (weights.scales.size() == 1 ||
          (op != "BATCH_MATMUL" && weights.quantized_axis == (op == "DEPTHWISE_CONV_2D" ? 3 : 0)));
}

// Dynamic-range quantization: integer weights under float32 activations.
bool TakesHybridWeights(std::string_view op, const Tensor& input, const Tensor& weights) {
  if (!weights.is_constant || !weights.is_quantized() || !IsSymmetric(weights)) return false;
  if (weights.type == TENON_INT4 && weights.dims.back() % 2 == 0) {
    if (weights.block_size == 0)
      return (op == "FULLY_CONNECTED" || op == "EMBEDDING_LOOKUP") && HasChannelScales(op, weights);
    return op == "FULLY_CONNECTED" && weights.block_size % 32 == 0 && weights.dims.back() % weights.block_size == 0 &&
           std::ranges::all_of(weights.scales, IsNormalFloat16);
  }
  if (weights.type != TENON_INT8 || !HasChannelScales(op, weights)) return false;
  if (op == "CONV_2D") return input.dims[3] < 0 || input.dims[3] == weights.dims[3];
  if (op == "DEPTHWISE_CONV_2D") return weights.scales.size() > 1;
  // LiteRT's hybrid BATCH_MATMUL gives wrong results when the weights are broadcast over a batch.
  return op != "TRANSPOSE_CONV" && op != "BATCH_MATMUL";
}

bool TakesQuantizedWeights(std::string_view op, const Tensor& input, const Tensor& weights) {
  if (!weights.is_quantized() || !HasChannelScales(op, weights)) return false;
  if (op == "BATCH_MATMUL") return weights.type == input.type;
  if (input.type == TENON_UINT8) return weights.type == TENON_UINT8 && weights.scales.size() == 1;
  const bool takes_int4 = input.type == TENON_INT8 && op != "TRANSPOSE_CONV";
  return IsSymmetric(weights) && (weights.type == TENON_INT8 || (takes_int4 && weights.type == TENON_INT4));
}

}  // namespace

bool TakesStoredOperands(ModelBuilder& builder, const Kernel& kernel, const Operator& op) {
  if (kernel.scale_rule == ScaleRule::kIgnored) return true;
  const bool has_weights = kernel.scale_rule == ScaleRule::kWeights;
  std::vector<const Tensor*> activations;  // The real-valued operands, other than weights and an integer bias.
  const auto add_activation = [&](TensorIndex index) {
    if (index == kOmitted) return;
    const Tensor& tensor = builder.tensor(index);
    const bool is_integer_bias = tensor.type == TENON_INT32 || tensor.type == TENON_INT64;
    if (tensor.type == TENON_FLOAT32 || (tensor.is_encoded() && !is_integer_bias)) activations.push_back(&tensor);
  };
  for (size_t position = 0; position < op.inputs.size(); ++position) {
    if (!has_weights || position != 1) add_activation(op.inputs[position]);
  }
  std::ranges::for_each(op.outputs, add_activation);

  const Tensor& data = builder.tensor(op.inputs[kernel.data_input]);
  if (std::ranges::none_of(activations, &Tensor::is_encoded)) {
    if (!has_weights || !builder.tensor(op.inputs[1]).is_encoded()) return true;
    return !builder.decodes_weights() && TakesHybridWeights(op.op, data, builder.tensor(op.inputs[1]));
  }
  const auto fits_data = [&](const Tensor* tensor) {
    return tensor->type == data.type && tensor->scales.size() == 1 && tensor->block_size == 0 &&
           (tensor->type != TENON_INT16 || IsSymmetric(*tensor)) &&
           (kernel.scale_rule != ScaleRule::kSame || HaveSameScale(*tensor, data));
  };
  if (GetVersionForType(kernel, data) == 0 || !std::ranges::all_of(activations, fits_data)) return false;
  if (op.op == "EMBEDDING_LOOKUP") return HaveSameScale(data, *activations.back());
  if (has_weights) return TakesQuantizedWeights(op.op, data, builder.tensor(op.inputs[1]));
  return HasRequiredRange(*activations.back(), kernel.scale_rule);
}

TensorIndex Decode(ModelBuilder& builder, TensorIndex input) {
  if (input == kOmitted || !builder.tensor(input).is_encoded()) return input;
  const Tensor& stored = builder.tensor(input);
  if (stored.is_constant) return builder.AddDecodedConstant(input);
  if (stored.block_size > 0) ThrowUnsupported("a blockwise tensor is computed at run time; expected a constant");
  const TensorIndex output = builder.AddTensor({.dims = stored.dims});
  builder.AddOperator({stored.type == TENON_BFLOAT16 ? "CAST" : "DEQUANTIZE", {input}, {output}});
  return output;
}

void Encode(ModelBuilder& builder, TensorIndex input, TensorIndex output) {
  const Tensor& stored = builder.tensor(output);
  if (stored.block_size > 0 || plugin::GetTypeTraits(stored.type).bits < 8) {
    ThrowUnsupported("the output is packed or blockwise {}; expected 8 or 16 bits, with scales per tensor or channel",
                     plugin::GetTypeName(stored.type));
  }
  builder.AddOperator({stored.is_quantized() ? "QUANTIZE" : "CAST", {input}, {output}});
}

}  // namespace tenon::exporter
