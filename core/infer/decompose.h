// The nodes that binding replaces by several others.
#pragma once

#include <vector>

#include "core/graph/graph.h"
#include "tenon/result.h"

namespace tenon {

// Returns the bound nodes that replace the bound `node`, or none if it stays. Adds their tensors to `graph`.
Result<std::vector<Node>> DecomposeNode(Graph& graph, const Node& node);

}  // namespace tenon
