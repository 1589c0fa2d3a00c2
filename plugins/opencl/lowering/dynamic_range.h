// Layers with integer weights under float activations. The weights become floats at compile, but where the reference
// kernels round the activations to eight bits, so do these: a deep model's results would drift apart otherwise.
#pragma once

#include "lowering/launch_list.h"

namespace tenon::opencl {

inline constexpr KernelSet kRoundingKernels = {kReduce, kRoundLevels};

bool RoundsActivations(Node node);
// The node's first input, rounded if it is to be. Each `run` of elements has levels of its own.
Operand PrepareActivations(LaunchListBuilder& builder, Node node, int64_t run);

}  // namespace tenon::opencl
