// Convolutions: dense, grouped, depthwise and transposed.
#pragma once

#include "lowering/builder.h"
#include "lowering/conditions.h"

namespace tenon::xnnpack {

UnsupportedReason CheckConvolutionSupport(Node node);

void LowerConvolution(Builder& builder, Node node);
void LowerTransposed(Builder& builder, Node node);

}  // namespace tenon::xnnpack
