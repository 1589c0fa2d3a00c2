// Moves transposes through the operators that do not depend on the order of axes.
#pragma once

#include "core/graph/graph.h"

namespace tenon {

// A region is a connected set of such operators. It is computed in the storage order of one of its inputs if fewer
// elements are then transposed at its boundary. Returns whether any region changed; CollapsePermutations then cancels
// the transposes that meet.
bool MoveTransposes(Graph& graph);

}  // namespace tenon
