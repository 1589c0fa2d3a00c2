// Drops what no output depends on.
#pragma once

#include "core/graph/graph.h"

namespace tenon {

// Also frees the constants that only such nodes read.
void RemoveDeadNodes(Graph& graph);

}  // namespace tenon
