// Explains a data-dependent dimension by the inputs that determine it.
#pragma once

#include <span>

#include "core/graph/graph.h"
#include "core/infer/inputs.h"
#include "core/shape/symbols.h"

namespace tenon {

// Appends, to the origin of each symbol that a node introduces, the inputs whose values reach that node's shape
// operands. `graph` has its shapes inferred, and `inputs` names its inputs.
void AddInputsToSymbolOrigins(const Graph& graph, std::span<const Port> inputs, Symbols& symbols);

}  // namespace tenon
