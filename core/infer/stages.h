// Staging: decides when each node is sized and when it runs, and which nodes are folded into sizing.
#pragma once

#include "core/graph/graph.h"

namespace tenon {

// Sets the fields of Node that come "from staging", in an inferred graph and in its bodies.
//
// Stage 0 is sized at resize. A node whose sizes depend on data opens a later stage, which is sized in mid-run, once
// the stages before it have computed that data.
void AssignStages(Graph& graph);
// Delays the nodes of a staged graph as far as additions to Node::after require.
void PropagateStages(Graph& graph);

}  // namespace tenon
