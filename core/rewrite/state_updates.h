// Passes that let state be updated in place: a cache that is an input and an output, a variable, or a loop-carried
// value.
#pragma once

#include "core/graph/graph.h"

namespace tenon {

// How a READ_VARIABLE's output relates to the variable's memory.
enum class VariableAccess : uint8_t {
  kCopy,    // The variable may change while the output is live.
  kBorrow,  // The graph does not access the variable again.
  kUpdate,  // The graph's only later access is an assignment, so the output may be updated in place.
};

// Replaces each read of a variable by the value last read or assigned, and removes overwritten assignments. It precedes
// inference.
void ForwardVariableValues(Graph& graph);

// Sets each READ_VARIABLE's VariableAccess. Moves the readers of a state's old value before its update, where the
// dependencies allow it. The graph must be staged, and not be staged again.
void PlanStateUpdates(Graph& graph);

VariableAccess GetVariableAccess(const Node& node);

}  // namespace tenon
