// A batching rule adds the nodes that give each sample of a batch the result of `node`, a node of the sample graph.
// rule_table.cc says which operators each rule serves, and under which conditions.
#pragma once

#include "core/batch/batch_builder.h"

namespace tenon::batching {

using BatchingRule = void (*)(BatchBuilder& builder, Node node);

// For an operator that computes each index of axis 0 independently, as a convolution does.
void BatchLeadingAxis(BatchBuilder& builder, Node node);
// For one that computes along its last axis or its last two axes, and independently for each index of the others.
void BatchVectors(BatchBuilder& builder, Node node);
void BatchMatrices(BatchBuilder& builder, Node node);
// Like those, but all the inputs broadcast together.
void BatchElementwise(BatchBuilder& builder, Node node);
void BatchBroadcastVectors(BatchBuilder& builder, Node node);
void BatchBroadcastMatrices(BatchBuilder& builder, Node node);
// For an operator whose axes are named by an operand, or by its option "axis".
void BatchAlongAxisOperand(BatchBuilder& builder, Node node);
void BatchAlongAxisOption(BatchBuilder& builder, Node node);

void BatchAddN(BatchBuilder& builder, Node node);
void BatchAttention(BatchBuilder& builder, Node node);
void BatchBatchToSpace(BatchBuilder& builder, Node node);
void BatchBroadcastTo(BatchBuilder& builder, Node node);
void BatchExpandDims(BatchBuilder& builder, Node node);
void BatchFullyConnected(BatchBuilder& builder, Node node);
void BatchGather(BatchBuilder& builder, Node node);
void BatchGatherNd(BatchBuilder& builder, Node node);
void BatchPad(BatchBuilder& builder, Node node);
void BatchReduction(BatchBuilder& builder, Node node);
void BatchReshape(BatchBuilder& builder, Node node);
void BatchSelect(BatchBuilder& builder, Node node);
void BatchShape(BatchBuilder& builder, Node node);
void BatchSlice(BatchBuilder& builder, Node node);
void BatchSpaceToBatch(BatchBuilder& builder, Node node);
void BatchSqueeze(BatchBuilder& builder, Node node);
void BatchStridedSlice(BatchBuilder& builder, Node node);
void BatchTile(BatchBuilder& builder, Node node);
void BatchTranspose(BatchBuilder& builder, Node node);
void BatchTransposedConvolution(BatchBuilder& builder, Node node);
void BatchUpdateSlice(BatchBuilder& builder, Node node);

}  // namespace tenon::batching
