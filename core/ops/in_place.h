// The operators whose output is an input with a part overwritten or appended. Their kernels accept one address for
// both.
#pragma once

#include "core/graph/graph.h"

namespace tenon {

// Whether elements can be copied between the node's Data operands without requantization.
bool SharesQuantization(const Graph& graph, const Node& node);

// Returns the input tensor that `output` is an update of, or kNoTensor. See also AppendsAtEnd.
TensorId FindUpdatedTensor(const Graph& graph, const Node& node, size_t output);
// As FindUpdatedTensor, but also returns the tensor that `output` is a view of.
TensorId FindUpdatedOrViewedTensor(const Graph& graph, const Node& node, size_t output);
// Whether a CONCATENATION whose output has `shape` leaves the first input's bytes at their offsets.
bool AppendsAtEnd(const Node& concatenation, ExtentsView shape);

}  // namespace tenon
