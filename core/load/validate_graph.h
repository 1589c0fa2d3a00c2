// Checks that a loaded graph is connected as the later steps assume.
#pragma once

#include "core/graph/graph.h"
#include "tenon/result.h"

namespace tenon {

// Checks that every tensor index is in range, and that every consumed tensor has exactly one earlier source. Clears the
// stored data of inputs and computed tensors, and makes an empty tensor with no source a constant.
Status ValidateConnectivity(Graph& graph);

}  // namespace tenon
