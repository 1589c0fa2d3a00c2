// Finds the batch, head, token and channel axes of attention's operands, in the earliest tensors that hold them.
#pragma once

#include "core/rewrite/fusion/attention_pattern.h"

namespace tenon::fusion {

// `source`, reshaped to `stored_shape`, is the operand divided by `scale`.
struct AttentionOperand {
  TensorId source = kNoTensor;
  Shape stored_shape;
  Extents axes;  // The stored axis of batch, head, token and channel; for a mask, of batch, head, query and key.
  double scale = 1;
  bool needs_transpose = false;  // The composite does not accept these `axes`.
  int cost = 0;                  // A measure of the copies and reshapes that remain outside the composite.
};

struct AttentionLayout {
  AttentionOperand query;
  AttentionOperand key;
  AttentionOperand value;
  std::vector<AttentionOperand> masks;  // In the order of the pattern's masks.
  Shape result_shape;                   // [batch, heads, queries, channels]
};

std::optional<AttentionLayout> FindAttentionLayout(const GraphRewriter& rewriter, const AttentionPattern& pattern);

// True if the pattern is two products of untransposed scores and weights, with no reshape in between. It is then
// attention whatever the sizes are, and however they broadcast.
bool HasDirectScores(const GraphRewriter& rewriter, const AttentionPattern& pattern);

}  // namespace tenon::fusion
