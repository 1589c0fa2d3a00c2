// The constant weights and bias of a convolution or matrix multiplication, and the arithmetic that they call for.
#pragma once

#include "highway/kernels/kernels.h"
#include "steps/operands.h"

namespace tenon::xnnpack {

enum class Arithmetic {
  kFloat,             // On the filter's real values, whatever its stored type.
  kQuantized,         // 8-bit activations.
  kDynamic,           // Float activations, quantized at run time, and a filter of int8 with one scale or one a channel.
  kDynamicInt4,       // The same with int4.
  kDynamicBlockwise,  // The same with int4 in blocks.
};

struct Filter {
  enum Use { kConvolution, kDepthwise, kMatrix, kTransposedMatrix };

  Tensor values;
  Tensor bias;  // May be left out.
  Use use;

  bool is_matrix() const { return use == kMatrix || use == kTransposedMatrix; }
  // Among the stored axes.
  int channel_axis() const { return use == kConvolution ? 0 : values.rank() - (use == kMatrix ? 2 : 1); }
  int64_t channels() const { return values.dim(channel_axis()); }
  // Multiply-adds for each output.
  int64_t depth() const { return values.count() / channels(); }
  // Among the stored values. `term` is below depth().
  int64_t GetIndex(int64_t channel, int64_t term) const {
    return use == kDepthwise || use == kTransposedMatrix ? term * channels() + channel : channel * depth() + term;
  }
  // Whether it is int8 or int4, with zero points of 0, and positive scales: one in all, or one a channel.
  bool is_symmetric() const;
  Arithmetic GetArithmetic(Tensor input) const;
  // Whether float activations are quantized at run time.
  bool IsDynamicOn(Tensor input) const { return IsFloat(input) && GetArithmetic(input) != Arithmetic::kFloat; }
  // Whether sums in float32 are too long for XNNPACK, which adds their terms in sequence.
  bool NeedsBlockedSums(Tensor input) const {
    return depth() > kMaxSequentialTerms && GetArithmetic(input) == Arithmetic::kFloat;
  }
  // As stored, for int8 or int4.
  int8_t GetSignedValue(int64_t index) const {
    if (values.type() == TENON_INT8) return values.data<int8_t>()[index];
    return static_cast<int8_t>(values.data<uint8_t>()[index / 2] << (index % 2 ? 0 : 4)) >> 4;
  }
};

// Of a convolution of any kind, FULLY_CONNECTED or BATCH_MATMUL.
Filter GetLayerFilter(Node node);

}  // namespace tenon::xnnpack
