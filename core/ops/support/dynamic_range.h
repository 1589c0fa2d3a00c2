// Dynamic-range operators, which have integer weights under float activations, may round those to eight bits.
// Where every other runtime does so in the same way, the reference kernels do too, so that their results agree.
#pragma once

#include <span>

#include "core/ops/op.h"

namespace tenon::ops {

enum class QuantizationScheme : uint8_t {
  kSymmetric,   // 255 levels, centered on zero.
  kAsymmetric,  // 256 levels, which span the values and include zero.
};

// That input's quantization, if it is the weights of a dynamic-range node; otherwise null.
const Quantization* GetDynamicRangeQuantization(const KernelContext& op, int weights);
// What the option "asymmetric_quantize_inputs" says.
QuantizationScheme GetQuantizationScheme(const Attributes& attributes);

// Preserves NaN. If the scale is not a normal float, as for all zeros, the values are copied unchanged.
void RoundToEightBits(QuantizationScheme scheme, std::span<const float> values, std::span<float> rounded);
// Input 0, with asymmetric levels for each run of `run_size` values.
Result<std::span<const float>> RoundActivations(const KernelContext& op, int64_t run_size);

}  // namespace tenon::ops
