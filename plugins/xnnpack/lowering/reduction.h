// Operators that combine many elements into one: pools, sums and softmax.
#pragma once

#include "lowering/builder.h"
#include "lowering/conditions.h"

namespace tenon::xnnpack {

UnsupportedReason CheckAxes(Node node);

void LowerPool(Builder& builder, Node node);
void LowerReduction(Builder& builder, Node node);
void LowerSoftmax(Builder& builder, Node node);

}  // namespace tenon::xnnpack
