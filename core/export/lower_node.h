// Converts a node of the ABI's graph into operators that LiteRT runs.
#pragma once

#include "core/export/model_builder.h"

namespace tenon::exporter {

// Returns the node's outputs.
std::vector<TensorIndex> LowerNode(ModelBuilder& builder, plugin::Graph graph, uint32_t node_index);

}  // namespace tenon::exporter
