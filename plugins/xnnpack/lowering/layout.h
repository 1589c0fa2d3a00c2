// Operators that move elements, or resample an image.
#pragma once

#include "lowering/builder.h"
#include "lowering/conditions.h"

namespace tenon::xnnpack {

UnsupportedReason CheckConcatenationSupport(Node node);
UnsupportedReason CheckSplitSupport(Node node);
UnsupportedReason CheckUpdateSliceSupport(Node node);
UnsupportedReason CheckFillValue(Node node);
UnsupportedReason CheckSamplingMode(Node node);

void LowerReshape(Builder& builder, Node node);
void LowerSlice(Builder& builder, Node node);
void LowerConcatenation(Builder& builder, Node node);
void LowerUpdateSlice(Builder& builder, Node node);
void LowerSplit(Builder& builder, Node node);
void LowerTranspose(Builder& builder, Node node);
void LowerPad(Builder& builder, Node node);
void LowerBlockShuffle(Builder& builder, Node node);
void LowerBilinear(Builder& builder, Node node);
void LowerNearest(Builder& builder, Node node);

}  // namespace tenon::xnnpack
