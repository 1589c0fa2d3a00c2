// The operators that the plugin runs. Both the query and the compiler read the one table, so they cannot disagree.
#pragma once

#include "lowering/builder.h"

namespace tenon::xnnpack {

void QuerySupportedNodes(Graph graph, plugin::Verdicts verdicts);
std::vector<Operation> LowerNodes(Graph partition, const Settings& settings, PackedWeights& weights);

}  // namespace tenon::xnnpack
