#include "lowering/conditions.h"

#include <cstdio>

namespace tenon::xnnpack {
namespace {

// std::format would link the locale library, which adds 700 KB to the plugin.
std::string FormatFloat(float value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.7g", value);
  return text;
}

std::string DescribeQuantization(Tensor tensor) {
  return "scale " + FormatFloat(tensor.scales()[0]) + " and zero point " + std::to_string(tensor.zero_points()[0]);
}

bool IsQuantizedPerTensor(Tensor tensor) {
  if (tensor.type() != TENON_INT8 && tensor.type() != TENON_UINT8) return false;
  if (tensor.scales().size() != 1) return false;
  const int32_t above_lowest = tensor.zero_points()[0] + (tensor.type() == TENON_INT8 ? 128 : 0);
  return tensor.scales()[0] > 0 && std::isnormal(tensor.scales()[0]) && above_lowest >= 0 && above_lowest <= 255;
}

// Whether every input gives sums that fit in 32 bits. Only the deepest filters have their values read.
bool HasInt32Sums(const Filter& filter, Tensor input) {
  const Tensor values = filter.values;
  const bool is_unsigned = values.type() == TENON_UINT8;
  // An activation is within 255 of its zero point. XNNPACK's dynamic-range kernels multiply int4 weights by 16.
  const int64_t max_factor = IsFloat(input) && values.type() == TENON_INT4 ? 16 * 255 : 255;
  const int64_t max_weight = is_unsigned ? 255 : values.type() == TENON_INT4 ? 8 : 128, depth = filter.depth();
  const int32_t* const bias = filter.bias && !IsFloat(input) ? filter.bias.data<int32_t>() : nullptr;
  for (int64_t channel = 0; channel < filter.channels(); ++channel) {
    const int64_t max_weight_sum = (INT32_MAX - (bias ? std::abs(int64_t{bias[channel]}) : 0)) / max_factor;
    if (depth * max_weight <= max_weight_sum) continue;
    const int64_t first = filter.GetIndex(channel, 0), stride = filter.GetIndex(0, 1);
    int64_t weight_sum = 0;
    for (int64_t index = first; index < first + depth * stride; index += stride) {
      weight_sum += std::abs(is_unsigned ? values.data<uint8_t>()[index] - values.zero_points()[0]
                                         : filter.GetSignedValue(index));
    }
    if (weight_sum > max_weight_sum) return false;
  }
  return true;
}

UnsupportedReason CheckQuantizedFilterSupport(const Filter& filter, Tensor input, Tensor output) {
  const bool is_supported = input.type() == TENON_INT8
                                ? filter.is_symmetric()
                                : filter.values.type() == TENON_UINT8 && IsQuantizedPerTensor(filter.values);
  if (!is_supported) {
    return "filter " +
           plugin::DescribeTypeMismatch(
               filter.values, "symmetric int8 or int4 for an int8 input, or uint8 with one scale for a uint8 input");
  }
  if (filter.bias && filter.bias.type() != TENON_INT32)
    return "bias " + plugin::DescribeTypeMismatch(filter.bias, "int32");
  const auto [smallest, largest] = std::ranges::minmax(filter.values.scales());
  const float ratio = input.scales()[0] / output.scales()[0];
  if (UnsupportedReason reason = CheckScaleRatio(ratio * largest, 0, 256)) return reason;
  // Only the uint8 kernels for Arm shift by the exponent.
  return CheckScaleRatio(ratio * smallest, input.type() == TENON_UINT8 ? 0x1p-32f : 0, 256);
}

}  // namespace

UnsupportedReason CheckTypeSupport(Tensor tensor, uint32_t types) {
  if ((types & kFloat) && IsFloat(tensor)) return {};
  if ((types & kQuantized) && IsQuantizedPerTensor(tensor)) return {};
  if ((types & kHalf) && tensor.type() == TENON_FLOAT16) return {};
  std::string expected;
  if (types & kFloat) expected += ", or float32";
  if (types & kHalf) expected += ", or float16";
  if (types & kQuantized) expected += ", or int8 or uint8 with one scale";
  return plugin::DescribeTypeMismatch(tensor, expected.substr(5));
}

UnsupportedReason CheckSameType(Tensor input, Tensor output) {
  if (input.type() != output.type())
    return plugin::DescribeTypeMismatch(input, std::string(plugin::GetTypeName(output.type())) + ", as in the output");
  if (UnsupportedReason reason = CheckTypeSupport(input, kFloatOrQuantized)) return reason;
  return CheckTypeSupport(output, kFloatOrQuantized);
}

UnsupportedReason CheckSameEncoding(Tensor input, Tensor output) {
  if (UnsupportedReason reason = CheckSameType(input, output)) return reason;
  if (IsFloat(input)) return {};
  if (input.scales()[0] == output.scales()[0] && input.zero_points()[0] == output.zero_points()[0]) return {};
  return DescribeTensor(input) + " has " + DescribeQuantization(input) + "; expected the output's " +
         DescribeQuantization(output);
}

UnsupportedReason CheckScaleRatio(float ratio, float low, float high) {
  if (ratio >= low && ratio < high) return {};
  return "the ratio of input scale to output scale is " + FormatFloat(ratio) + "; expected from " + FormatFloat(low) +
         " to " + FormatFloat(high);
}

UnsupportedReason CheckFilterSupport(const Filter& filter, Tensor input, Tensor output) {
  if (UnsupportedReason reason = CheckSameType(input, output)) return reason;
  if (UnsupportedReason reason = CheckConstant(filter.values)) return reason;
  if (filter.values.count() == 0)
    return "filter " + DescribeTensor(filter.values) + " is empty; expected at least 1 element";
  if (filter.bias) {
    if (UnsupportedReason reason = CheckConstant(filter.bias)) return reason;
    if (filter.bias.count() != filter.channels())
      return "the bias has " + std::to_string(filter.bias.count()) + " elements; expected " +
             std::to_string(filter.channels()) + ", one for each output channel";
  }
  if (!IsFloat(input)) {
    if (UnsupportedReason reason = CheckQuantizedFilterSupport(filter, input, output)) return reason;
  }
  if (filter.GetArithmetic(input) != Arithmetic::kFloat && !HasInt32Sums(filter, input)) {
    return "filter " + DescribeTensor(filter.values) + " and its bias could overflow the int32 accumulator at depth " +
           std::to_string(filter.depth());
  }
  return filter.NeedsBlockedSums(input) ? CheckHighwaySupport() : UnsupportedReason();
}

UnsupportedReason CheckHighwaySupport() {
  return FindKernels() ? UnsupportedReason()
                       : "this CPU has neither AVX2 nor 64-bit NEON, and XNNPACK has no accurate kernel for the node";
}

UnsupportedReason CheckFirstInputType(Node node) { return CheckSameType(node.input(0), node.output()); }

UnsupportedReason CheckFirstInputEncoding(Node node) { return CheckSameEncoding(node.input(0), node.output()); }

UnsupportedReason CheckAllInputTypes(Node node) {
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    if (UnsupportedReason reason = CheckSameType(node.input(index), node.output())) return reason;
  }
  return {};
}

UnsupportedReason CheckRank(Node node) {
  const int rank = std::max(node.input(0).rank(), node.output().rank());
  if (rank <= XNN_MAX_TENSOR_DIMS) return {};
  return "an operand has rank " + std::to_string(rank) + "; expected at most 6";
}

// A negative beta multiplies the logits before their maximum is subtracted, which could overflow.
UnsupportedReason CheckBeta(Node node) {
  const float beta = node.Float("beta", 1);
  if (std::abs(beta) <= 1e6f) return {};
  return "beta is " + FormatFloat(beta) + "; expected a magnitude of at most 1e6";
}

UnsupportedReason CheckNoActivation(Node node) {
  if (node.activation() == "NONE") return {};
  return "fused activation is " + std::string(node.activation()) + "; expected NONE";
}

UnsupportedReason CheckParametersKnownWhenSized(Node node) {
  for (size_t index = 1; index < node.inputs().size(); ++index) {
    const Tensor operand = node.input(index);
    if (!operand || (operand.raw().flags & (TENON_TENSOR_CONSTANT | TENON_TENSOR_KNOWN_WHEN_SIZED))) continue;
    return DescribeTensor(operand) + " depends on data; expected a constant, or a value that follows from shapes";
  }
  return {};
}

}  // namespace tenon::xnnpack
