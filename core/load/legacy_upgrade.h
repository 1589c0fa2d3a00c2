// Upgrades the encodings that only old converters wrote, so that no kernel or plugin has to support them.
#pragma once

#include "core/graph/graph.h"
#include "tenon/result.h"

namespace tenon {

// An LSTM with the BASIC kernel has different operands, so it becomes BASIC_LSTM, and its states become variables. Call
// before ValidateConnectivity, because those states have no producer.
void RenameBasicLstms(Graph& graph);

// Converts shuffled weights to row-major order, and retypes int8 weights that are marked as uint8. `graph` must have
// passed ValidateConnectivity.
Status UpgradeLegacyWeights(Graph& graph);

}  // namespace tenon
