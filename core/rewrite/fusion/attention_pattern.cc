#include "core/rewrite/fusion/attention_pattern.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/rewrite/permutation_chain.h"

namespace tenon::fusion {
namespace {

constexpr size_t kMaxStepCount = 48;
constexpr size_t kMaxMaskCount = 3;

const Node* FindFloatProduct(const GraphRewriter& rewriter, TensorId id) {
  const Node* product = FindFloatProducer(rewriter, id, {"BATCH_MATMUL"});
  const auto is_valid = [&](TensorId input) {
    return IsFloat32(rewriter, input) && !std::ranges::contains(rewriter.shape(input), Dim(0));
  };
  return product && std::ranges::all_of(product->inputs, is_valid) ? product : nullptr;
}

TensorId SkipPermutations(const GraphRewriter& rewriter, TensorId id, AttentionPattern& pattern) {
  while (pattern.steps.size() < kMaxStepCount) {
    const Node* node = rewriter.FindProducer(id);
    if (!node || !GetPermutationMap(rewriter.graph(), *node)) break;
    id = node->inputs[0];
    pattern.steps.push_back({node, id});
  }
  return id;
}

// Reads `node` as a mask on its input `position`, and appends the mask to `pattern` unless it has no effect.
bool MatchMask(const GraphRewriter& rewriter, const Node& node, size_t position, AttentionPattern& pattern) {
  if (pattern.logit_cap != 0 || pattern.masks.size() == kMaxMaskCount) return false;
  AttentionMask mask = {.consumer = &node};
  float neutral_value = 0;
  if (node.op == "ADD" || node.op == "SUB") {
    if (node.op == "SUB" && position == 1) return false;
    mask.tensor = node.inputs[1 - position];
    mask.factor = node.op == "SUB" ? -pattern.scale : pattern.scale;
  } else {
    if (position == 0) return false;
    const TensorId replacement = node.inputs[3 - position];
    const std::optional<float> value = GetUniformValue(rewriter, replacement);
    const Shape& result = rewriter.shape(node.outputs[0]);
    // SELECT aligns a condition of lower rank with the first axis.
    if (!value || (node.op == "SELECT" && rewriter.shape(node.inputs[0]).size() != result.size()) ||
        (ElementCount(rewriter.shape(replacement)) != 1 &&
         !HaveSameCount(rewriter, node.inputs[position], node.outputs[0]))) {
      return false;
    }
    mask.tensor = node.inputs[0];
    mask.masked_score = *value * static_cast<float>(pattern.scale);
    mask.is_inverted = position == 2;
    neutral_value = mask.is_inverted ? 0 : 1;
    if (std::isfinite(*value) != std::isfinite(mask.masked_score)) return false;
  }
  if (GetUniformValue(rewriter, mask.tensor) != neutral_value ||
      !HaveSameCount(rewriter, node.inputs[position], node.outputs[0])) {
    pattern.masks.push_back(mask);
  }
  return true;
}

// `pattern.scale` is the factor that the steps so far apply to `scores`.
std::optional<AttentionPattern> MatchScores(const GraphRewriter& rewriter, TensorId scores, AttentionPattern pattern,
                                            int& remaining_visits) {
  scores = SkipPermutations(rewriter, scores, pattern);
  pattern.score_product = FindFloatProduct(rewriter, scores);
  if (pattern.score_product) return pattern;
  const Node* node = FindFloatProducer(rewriter, scores, {"MUL", "DIV", "TANH", "ADD", "SUB", "SELECT", "SELECT_V2"});
  if (!node || --remaining_visits < 0) return std::nullopt;
  const auto continue_with = [&](TensorId input, AttentionPattern extended) {
    extended.steps.push_back({node, input});
    return MatchScores(rewriter, input, std::move(extended), remaining_visits);
  };
  if (node->op == "TANH") {
    if (pattern.logit_cap != 0 || pattern.scale <= 0) return std::nullopt;
    pattern.logit_cap = pattern.scale;
    return continue_with(node->inputs[0], std::move(pattern));
  }
  if (node->op == "MUL" || node->op == "DIV") {
    const std::optional<LayoutStep> step = MatchLayoutStep(rewriter, scores);
    if (!step || !IsIdentity(step->map)) return std::nullopt;
    pattern.scale *= step->scale;
    return continue_with(step->source, std::move(pattern));
  }
  for (size_t position = 0; position < node->inputs.size(); ++position) {
    AttentionPattern masked = pattern;
    if (!MatchMask(rewriter, *node, position, masked)) continue;
    if (auto matched = continue_with(node->inputs[position], std::move(masked))) return matched;
  }
  return std::nullopt;
}

// PyTorch's safe softmax selects zero for each row whose scores all equal -infinity. Returns those scores.
TensorId MatchMaskedRowTest(const GraphRewriter& rewriter, const Node& select, bool is_true_if_masked,
                            Members& members) {
  const Node* reduction = MatchRowReduction(rewriter, select, select.inputs[0], members);
  if (std::ranges::count(members, "LOGICAL_NOT", &Node::op) % 2 == 1) is_true_if_masked = !is_true_if_masked;
  if (!reduction || reduction->op != (is_true_if_masked ? "REDUCE_ALL" : "REDUCE_ANY")) return kNoTensor;
  TensorId test = SkipReshapes(rewriter, reduction->inputs[0], &members);
  if (const Node* negation = rewriter.FindProducer(test, {"LOGICAL_NOT"})) {
    members.push_back(negation);
    is_true_if_masked = !is_true_if_masked;
    test = SkipReshapes(rewriter, negation->inputs[0], &members);
  }
  const Node* comparison = rewriter.FindProducer(test, {is_true_if_masked ? "EQUAL" : "NOT_EQUAL"});
  for (int position = 0; comparison && position < 2; ++position) {
    if (GetUniformValue(rewriter, comparison->inputs[1 - position]) != -std::numeric_limits<float>::infinity() ||
        !HaveSameCount(rewriter, comparison->inputs[position], test)) {
      continue;
    }
    members.push_back(comparison);
    return SkipReshapes(rewriter, comparison->inputs[position], &members);
  }
  return kNoTensor;
}

// Matches the softmax that computes `weights`, and the selection that makes it safe.
bool MatchSoftmax(const GraphRewriter& rewriter, TensorId weights, AttentionPattern& pattern, Members& members) {
  weights = SkipPermutations(rewriter, weights, pattern);
  const Node* select = FindFloatProducer(rewriter, weights, {"SELECT", "SELECT_V2"});
  TensorId tested_scores = kNoTensor;
  if (select) {
    const int zero_position = GetUniformValue(rewriter, select->inputs[1]) == 0.0f ? 1 : 2;
    if (GetUniformValue(rewriter, select->inputs[zero_position]) != 0.0f ||
        !HaveSameCount(rewriter, select->inputs[3 - zero_position], weights) ||
        (select->op == "SELECT" && rewriter.shape(select->inputs[0]) != rewriter.shape(weights))) {
      return false;
    }
    tested_scores = MatchMaskedRowTest(rewriter, *select, zero_position == 1, members);
    pattern.steps.push_back({select, select->inputs[3 - zero_position]});
    Members reshapes;
    weights = SkipReshapes(rewriter, select->inputs[3 - zero_position], &reshapes);
    for (const Node* reshape : reshapes) pattern.steps.push_back({reshape, reshape->inputs[0]});
    pattern.zeroes_masked_rows = true;
  }
  pattern.softmax = FindFloatProducer(rewriter, weights, {"SOFTMAX"});
  if (!pattern.softmax || !IsFloat32(rewriter, pattern.softmax->inputs[0])) return false;
  pattern.steps.push_back({pattern.softmax, pattern.softmax->inputs[0]});
  pattern.scale = pattern.softmax->attributes.Float("beta", 1);
  return pattern.scale > 0 &&
         (!select || (tested_scores == SkipReshapes(rewriter, pattern.softmax->inputs[0]) &&
                      rewriter.shape(weights).back() == rewriter.shape(select->outputs[0]).back()));
}

bool CanCombineMasks(const GraphRewriter& rewriter, const AttentionPattern& pattern) {
  // Additions become one sum, and selections one conjunction. An addition cannot replace a selection, which also
  // discards a score that is NaN or infinite.
  // SOFTMAX applies beta after it subtracts the maximum, so a mask of -FLT_MAX does not overflow there.
  const bool may_overflow = pattern.softmax->attributes.Float("beta", 1) > 1;
  return std::ranges::all_of(pattern.masks, [&](const AttentionMask& mask) {
    const AttentionMask& first = pattern.masks[0];
    if (IsFloat32(rewriter, mask.tensor) != IsFloat32(rewriter, first.tensor)) return false;
    return IsFloat32(rewriter, mask.tensor) ? !may_overflow : mask.masked_score == first.masked_score;
  });
}

}  // namespace

std::optional<AttentionPattern> MatchAttentionPattern(const GraphRewriter& rewriter, const Node& value_product) {
  if (!FindFloatProduct(rewriter, value_product.outputs[0])) return std::nullopt;
  for (int position = 0; position < 2; ++position) {
    AttentionPattern weights = {.value_product = &value_product, .weights_position = position};
    Members members;
    if (!MatchSoftmax(rewriter, value_product.inputs[position], weights, members)) continue;
    int remaining_visits = kMaxStepCount;
    std::optional<AttentionPattern> pattern =
        MatchScores(rewriter, weights.softmax->inputs[0], weights, remaining_visits);
    if (!pattern || !CanCombineMasks(rewriter, *pattern)) continue;
    members.push_back(pattern->score_product);
    for (const ScoreStep& step : pattern->steps) members.push_back(step.node);
    if (rewriter.IsClosed(members)) return pattern;
  }
  return std::nullopt;
}

}  // namespace tenon::fusion
