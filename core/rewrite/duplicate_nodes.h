// Common subexpression elimination. Exporters repeat masks, indices and size arithmetic in every layer.
#pragma once

#include "core/graph/graph.h"

namespace tenon {

// Keeps the first of the nodes that apply one operator to equal operands. Small constants are compared by value.
void MergeDuplicateNodes(Graph& graph);

}  // namespace tenon
