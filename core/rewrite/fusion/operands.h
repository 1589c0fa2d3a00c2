// What the matchers ask about the operands of a pattern. Functions that take `members` append the nodes that they
// match.
#pragma once

#include "core/rewrite/graph_rewriter.h"
#include "core/rewrite/index_map.h"

namespace tenon::fusion {

using Members = std::vector<const Node*>;

bool IsFloat32(const GraphRewriter& rewriter, TensorId id);
bool HaveSameCount(const GraphRewriter& rewriter, TensorId a, TensorId b);

// Like FindProducer, for a node with a float32 result and no fused activation.
const Node* FindFloatProducer(const GraphRewriter& rewriter, TensorId id, std::initializer_list<std::string_view> ops);

// The first tensor of which `id` is a reshape.
TensorId SkipReshapes(const GraphRewriter& rewriter, TensorId id, Members* members = nullptr);

// The value of every element of a float32 or bool tensor, if it is known at load and the same for all.
std::optional<float> GetUniformValue(const GraphRewriter& rewriter, TensorId id);

// A node whose result is `scale` times elements of `source`: a reshape, a transpose, any form of repetition, or a
// multiplication by a scalar.
struct LayoutStep {
  TensorId source = kNoTensor;
  IndexMap map;
  double scale = 1;
};
std::optional<LayoutStep> MatchLayoutStep(const GraphRewriter& rewriter, TensorId result);

// A slice of one axis. In the flattened `source`, it takes `length` elements from `offset`, out of every `period`.
struct PeriodicSlice {
  TensorId source = kNoTensor;
  int64_t offset = 0;
  int64_t length = 0;
  int64_t period = 0;
};
// Matches SLICE, STRIDED_SLICE, SPLIT, SPLIT_V and UNPACK, with reshapes before and after.
std::optional<PeriodicSlice> MatchPeriodicSlice(const GraphRewriter& rewriter, TensorId id);

// The number of consecutive elements that a reduction combines, or nullopt if they are not consecutive.
std::optional<Dim> GetReducedRowSize(const GraphRewriter& rewriter, const Node& reduction);

// Matches `operand` of `consumer` as a reduction over the last axis of a tensor of the consumer's size, broadcast back
// along that axis. Also skips LOGICAL_NOT, and MAXIMUM with -infinity. Returns the reduction, or null.
const Node* MatchRowReduction(const GraphRewriter& rewriter, const Node& consumer, TensorId operand, Members& members);

}  // namespace tenon::fusion
