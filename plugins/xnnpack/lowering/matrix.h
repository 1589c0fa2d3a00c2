// FULLY_CONNECTED and BATCH_MATMUL.
#pragma once

#include "lowering/builder.h"
#include "lowering/conditions.h"

namespace tenon::xnnpack {

UnsupportedReason CheckFullyConnectedSupport(Node node);
UnsupportedReason CheckBatchMatmulSupport(Node node);

void LowerMatmul(Builder& builder, Node node);

}  // namespace tenon::xnnpack
