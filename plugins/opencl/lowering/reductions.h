// Reductions, and the operators that rescale by one.
#pragma once

#include "lowering/elementwise.h"

namespace tenon::opencl {

// `axes` are sorted. Each result is divided by `divisor`.
void AddReduction(LaunchListBuilder& builder, BinaryFunction function, Array input, DimsView axes, Operand output,
                  float divisor = 1);

void LowerReduction(LaunchListBuilder& builder, Node node, BinaryFunction function);
void LowerMean(LaunchListBuilder& builder, Node node);
void LowerSoftmax(LaunchListBuilder& builder, Node node);
void LowerRowNorm(LaunchListBuilder& builder, Node node);
void LowerInstanceNorm(LaunchListBuilder& builder, Node node);

}  // namespace tenon::opencl
