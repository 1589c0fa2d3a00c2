// Operators that only move elements.
#pragma once

#include "lowering/launch_list.h"

namespace tenon::opencl {

void LowerReshape(LaunchListBuilder& builder, Node node);
void LowerSlice(LaunchListBuilder& builder, Node node);
void LowerReverse(LaunchListBuilder& builder, Node node);
void LowerTranspose(LaunchListBuilder& builder, Node node);
void LowerConcatenation(LaunchListBuilder& builder, Node node);
void LowerSplit(LaunchListBuilder& builder, Node node);
void LowerTile(LaunchListBuilder& builder, Node node);
void LowerFill(LaunchListBuilder& builder, Node node);
void LowerPad(LaunchListBuilder& builder, Node node);
void LowerMirrorPad(LaunchListBuilder& builder, Node node);
void LowerBlockShuffle(LaunchListBuilder& builder, Node node);
void LowerGather(LaunchListBuilder& builder, Node node);

}  // namespace tenon::opencl
