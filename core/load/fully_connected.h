// The forms of FULLY_CONNECTED whose arithmetic differs from what kernels and plugins know under that name.
#pragma once

#include "core/graph/graph.h"
#include "tenon/result.h"

namespace tenon {

// A node with a quant_spec becomes A4W2_FULLY_CONNECTED. An integer bias with blockwise weights has its own scales, and
// becomes float32. `graph` must have passed ValidateConnectivity.
Status NormalizeFullyConnected(Graph& graph);

}  // namespace tenon
