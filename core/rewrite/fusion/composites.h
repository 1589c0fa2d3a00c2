// The canonical spelling of each composite. docs/plugin-abi.md defines their operands and attributes.
#pragma once

#include <map>

#include "core/rewrite/node_builder.h"

namespace tenon {

inline constexpr const char* kLayerNorm = "tenon.layer_norm";
inline constexpr const char* kRmsNorm = "tenon.rms_norm";
inline constexpr const char* kRotaryEmbedding = "tenon.rotary_embedding";
inline constexpr const char* kGatedActivation = "tenon.gated_activation";
// A fused node of this name that needs none of its features is labelled tenon.attention, and may have any rank.
inline constexpr const char* kGroupedAttention = "tenon.grouped_attention";

// Adds the nodes that compute `fused`, and returns their result.
TensorId AddCompositeNodes(NodeBuilder& builder, const Node& fused);

// The operator of each of the file's nodes, by its index.
using SourceOperators = std::map<int32_t, std::string>;
SourceOperators ListSourceOperators(const Graph& graph);

// Replaces each fused node by its nodes, and labels them as a composite. Each takes a source with its own operator if
// there is one, so that an error names the right node of the file.
void ExpandFusedNodes(Graph& graph, const SourceOperators& source_operators);

}  // namespace tenon
