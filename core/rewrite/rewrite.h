// The graph optimizer: simplifies an inferred graph once, for all accelerators.
#pragma once

#include "core/graph/graph.h"

namespace tenon {

// Also rewrites subgraphs. Preserves shapes, and results up to rounding.
void Rewrite(Graph& graph);

}  // namespace tenon
