// Packs a layer's constants for the Highway kernels.
#pragma once

#include "highway/steps/gemm.h"
#include "highway/steps/transposed_convolution.h"
#include "highway/steps/winograd.h"
#include "lowering/builder.h"
#include "xnn/filter.h"

namespace tenon::xnnpack {

// With its bias and activation, and nothing fused onto it yet.
Layer DescribeLayer(Builder& builder, Node node, const Filter& filter);

// For the dot-product kernel: column-major floats.
PackedMatrix PackColumns(Builder& builder, Node node, const Filter& filter);
PackedMatrix PackMatrix(Builder& builder, Node node, const Filter& filter, PackedFormat packed_format, int64_t groups);
// Returns nothing if `gemm` is null, or does not suit the filter's values.
std::optional<PackedMatrix> PackNormalized(Builder& builder, Node node, const Filter& filter,
                                           const NormalizedGemm* gemm);
TransposedConvolutionPlan PlanTransposedConvolution(Builder& builder, Node node);
DepthwiseFilter PackDepthwise(Builder& builder, Node node, const Filter& filter);
// Sets the plan's weights, for `gemm` if it is not null and suits the filter's values.
void PackWinograd(Builder& builder, Node node, const Filter& filter, const NormalizedGemm* gemm, WinogradPlan& plan);

}  // namespace tenon::xnnpack
