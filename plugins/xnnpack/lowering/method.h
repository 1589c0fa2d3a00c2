// Chooses how to compute a convolution, or a matrix multiplication with constant weights.
#pragma once

#include "highway/kernels/normalized_gemm.h"
#include "lowering/builder.h"
#include "xnn/filter.h"

namespace tenon::xnnpack {

enum class Method : uint8_t { kXnn, kDepthwise, kWinograd, kGemm };

// Less than 1 if the input's channels are not known yet.
int64_t GetGroupCount(Node node);
bool IsPointwise(Node node);

// Whether a quantized layer's bias is so many steps of the output's scale that float32 would lose the result if the sum
// cancels it. The Highway kernels add the bias in float32, and XNNPACK in int32.
bool NeedsIntegerBias(Node node);
// Whether a dynamic-range convolution's input is rounded image by image, which all of LiteRT's kernels do alike. They
// disagree among themselves on a pointwise filter, and on one with a single scale.
bool NeedsRoundedInput(Node node);

Method ChooseMethod(const Builder& builder, Node node);
// For kGemm.
PackedFormat ChoosePackedFormat(const Builder& builder, Node node);
bool CanUseDotProducts(const Builder& builder, Node node);
// For kGemm and kWinograd. Null if the GEMM of `Kernels` is faster, or the precision allows no other.
const NormalizedGemm* ChooseNormalizedGemm(const Builder& builder, Node node);
// The side of Winograd's tiles, or 0 if direct convolution is faster.
int64_t ChooseTileSide(const Builder& builder, Node node);

}  // namespace tenon::xnnpack
