// Lowers convolutions and matrix multiplications to the Highway kernels, fusing as many of the following nodes as
// possible.
#pragma once

#include "lowering/builder.h"

namespace tenon::xnnpack {

// Returns false, having done nothing, if XNNPACK should run the node.
bool LowerToHighwayKernels(Builder& builder, Node node);

}  // namespace tenon::xnnpack
