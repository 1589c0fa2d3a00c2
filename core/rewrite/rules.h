// The rewrite rules. Each matches backwards from a root node, and returns whether it replaced the root.
#pragma once

#include "core/rewrite/graph_rewriter.h"

namespace tenon::rules {

// layout_rules.cc
bool DropNoOp(GraphRewriter& rewriter, const Node& root);
bool MergeTransposes(GraphRewriter& rewriter, const Node& root);
bool CollapsePermutations(GraphRewriter& rewriter, const Node& root);
bool ReadShapeFromInputs(GraphRewriter& rewriter, const Node& root);
bool FuseTransposeIntoMatMul(GraphRewriter& rewriter, const Node& root);

// layer_rules.cc
bool KeepDenseDims(GraphRewriter& rewriter, const Node& root);
bool FuseBias(GraphRewriter& rewriter, const Node& root);
bool FuseChannelScale(GraphRewriter& rewriter, const Node& root);
bool AlignDenseWithAddend(GraphRewriter& rewriter, const Node& root);
bool FuseActivation(GraphRewriter& rewriter, const Node& root);
bool FusePrelu(GraphRewriter& rewriter, const Node& root);

// convolution_rules.cc
bool FusePadding(GraphRewriter& rewriter, const Node& root);
bool DilateConvolution(GraphRewriter& rewriter, const Node& root);

// The files of fusion/. All but the last are for ApplyFusionRules.
bool FuseNorm(GraphRewriter& rewriter, const Node& root);
bool FuseRotaryEmbedding(GraphRewriter& rewriter, const Node& root);
bool FuseGelu(GraphRewriter& rewriter, const Node& root);
bool FuseSoftmax(GraphRewriter& rewriter, const Node& root);
bool FuseGatedActivation(GraphRewriter& rewriter, const Node& root);
bool FuseAttention(GraphRewriter& rewriter, const Node& root);
bool FuseTransposeIntoAttention(GraphRewriter& rewriter, const Node& root);

// Shared helpers.
ExtentsView GetResolvedAttribute(const Node& node, std::string_view name);
// Empty unless it is known.
ExtentsView GetPermutation(const Node& transpose);
bool HasActivation(const Node& node);
// A copy of `node` with another input 0 and another output.
Node CopyWithOperands(const Node& node, TensorId input, TensorId output);

}  // namespace tenon::rules
