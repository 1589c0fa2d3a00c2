// Which nodes can run on a whole batch at once, and by which rule.
#pragma once

#include <vector>

#include "core/batch/batching_rules.h"

namespace tenon::batching {

// Returns null if `node` must run once for each sample. `is_per_sample` is indexed by tensor.
BatchingRule FindBatchingRule(const Graph& sample_graph, const Node& node, const std::vector<bool>& is_per_sample);

}  // namespace tenon::batching
