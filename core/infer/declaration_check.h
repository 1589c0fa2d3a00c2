// Refuses a declaration that opens an axis which the graph itself fixes, as a RESHAPE with a constant target does.
#pragma once

#include "core/graph/graph.h"
#include "core/infer/inputs.h"
#include "tenon/limits.h"

namespace tenon {

// `graph` has its shapes inferred from `rules`. An axis is refused only if inference proves that it can neither grow
// nor shrink from the file's extent. `can_batch` says whether the error may recommend the option `batched`.
Status CheckOpenedAxes(const Graph& graph, const InputRules& rules, const Limits& limits, bool can_batch);

}  // namespace tenon
