// Convolutions, transposed convolutions and matrix multiplications, which the GEMM kernel `convolve` computes.
#pragma once

#include "lowering/launch_list.h"

namespace tenon::opencl {

Filter MakeConvolutionFilter(Node node);
Filter MakeUngroupedFilter(Node node);
Filter MakeBatchedFilter(Node node);

void LowerConvolution(LaunchListBuilder& builder, Node node);
void LowerTransposedConvolution(LaunchListBuilder& builder, Node node);
void LowerFullyConnected(LaunchListBuilder& builder, Node node);
void LowerBatchMatmul(LaunchListBuilder& builder, Node node);

}  // namespace tenon::opencl
