// Converters store an item of a list, as a Keras RNN does at each step, by concatenating list[:i], the item and
// list[i+1:].
#pragma once

#include "core/graph/graph.h"

namespace tenon {

// Replaces each such concatenation by tenon.set_item, in subgraphs too. Runs before shape inference, which then proves
// that the list keeps its shape, so that a loop's body is sized once instead of at every iteration.
void RecognizeListUpdates(Graph& graph);

}  // namespace tenon
