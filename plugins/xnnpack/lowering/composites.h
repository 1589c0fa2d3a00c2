// Normalizations, attention, rotary embedding and gated activations, each as one step on the Highway kernels.
#pragma once

#include "lowering/builder.h"
#include "lowering/conditions.h"

namespace tenon::xnnpack {

// Whether the Highway kernels can run `composite` as one step.
bool CanFuse(Node composite);
// A layer and its residual ADD. The layer's own lowering fuses them.
inline bool IsConvolutionAdd(Node composite) { return composite.op() == "tenon.convolution_add"; }
void LowerComposite(Builder& builder, Node composite);

// For L2_NORMALIZATION and Circle's RMS_NORM.
UnsupportedReason CheckNormalizationSupport(Node node);
void LowerNormalization(Builder& builder, Node node);

}  // namespace tenon::xnnpack
