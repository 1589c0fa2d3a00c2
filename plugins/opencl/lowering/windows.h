// Operators that slide over images, other than the convolutions that are GEMMs.
#pragma once

#include "lowering/launch_list.h"
#include "tenon/plugin/window.hpp"

namespace tenon::opencl {

Window MakeKernelWindow(const plugin::WindowAxis& axis);

void LowerDepthwise(LaunchListBuilder& builder, Node node);
void LowerPool(LaunchListBuilder& builder, Node node, PoolKind kind);
void LowerBilinear(LaunchListBuilder& builder, Node node);
void LowerNearest(LaunchListBuilder& builder, Node node);

}  // namespace tenon::opencl
