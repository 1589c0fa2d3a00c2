// Matches the nodes of attention, from the product with the values back to the product of queries and keys.
#pragma once

#include "core/rewrite/fusion/operands.h"

namespace tenon::fusion {

struct AttentionMask {
  TensorId tensor = kNoTensor;
  const Node* consumer = nullptr;
  double factor = 1;         // Of an additive mask.
  float masked_score = 0;    // Of a boolean mask.
  bool is_inverted = false;  // The boolean mask is true where the score is replaced.
};

// A node between the two products. `input` is the operand that holds scores or weights.
struct ScoreStep {
  const Node* node = nullptr;
  TensorId input = kNoTensor;
};

struct AttentionPattern {
  const Node* score_product = nullptr;
  const Node* value_product = nullptr;
  const Node* softmax = nullptr;
  int weights_position = 0;          // Among the inputs of `value_product`.
  std::vector<ScoreStep> steps;      // Last first.
  std::vector<AttentionMask> masks;  // Last first.
  double scale = 1;
  double logit_cap = 0;
  bool zeroes_masked_rows = false;
};

// Checks the operators, but not which axes they act on.
std::optional<AttentionPattern> MatchAttentionPattern(const GraphRewriter& rewriter, const Node& value_product);

}  // namespace tenon::fusion
