// A plan as a Graphviz graph: coloured by accelerator, with symbolic shapes on the edges.
#pragma once

#include "tenon/description.h"

namespace tenon::cli {

// A large plan gets one box for each partition, unless `every_node`.
void PrintDot(const PlanInfo& plan, const Interface& interface, bool every_node);

}  // namespace tenon::cli
