// Finds the outputs of a partition that are updates of its inputs, as the state extension defines them.
#pragma once

#include <vector>

#include "core/graph/region.h"
#include "core/infer/sizes.h"

namespace tenon {

// The nodes that compute an output from an input by updates and reshapes.
struct UpdatePath {
  // Whether the output can share the buffer of `candidate_input` at these sizes.
  bool AllowsInPlace(int candidate_input, const GraphSizes& sizes) const;

  int input = -1;  // Among the region's inputs. -1 if the output is not an update of one.
  std::vector<NodeId> concatenations;
};

// Returns one for each of the region's outputs.
std::vector<UpdatePath> FindUpdatePaths(const Graph& graph, const Region& region);

}  // namespace tenon
