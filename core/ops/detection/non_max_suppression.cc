// NON_MAX_SUPPRESSION_V4 greedily selects the highest-scoring boxes below an IoU threshold. V5 adds Soft-NMS.
#include <algorithm>
#include <cmath>

#include "core/ops/detection/box.h"
#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

enum Input : uint8_t { kBoxes, kScores, kMaxOutputSize, kIouThreshold, kScoreThreshold, kSigma };

Status InferSuppression(ShapeContext& op) {
  TENON_TRY(op.RequireRank(kScores, 1));
  TENON_TRY(op.RequireShape(kBoxes, {op.shape(kScores)[0], 4}, "four corners for each score"));
  TENON_ASSIGN(const Shape max_output_size, ReadExactSizes(op, kMaxOutputSize, 1, "for max_output_size"));
  for (int input = kIouThreshold; input < op.input_count(); ++input) TENON_TRY(op.RequireScalar(input));
  const int count_output = op.output_count() - 1;
  for (int output = 0; output < count_output; ++output) op.SetOutput(output, max_output_size);
  op.SetOutput(count_output, {});
  return {};
}

struct Candidate {
  float score;
  int32_t index;
  int32_t compared_count;  // Selected boxes that it has already been compared with.

  bool operator<(const Candidate& other) const {
    return score != other.score ? score < other.score : index > other.index;
  }
};

struct SuppressionCriteria {
  float iou_threshold;
  float score_threshold;
  float decay;  // Overlap multiplies a score by exp(decay * overlap^2).

  // Decays the score for each box selected since the last call. Returns false if the candidate is suppressed.
  bool ApplySuppression(Candidate& candidate, const Box& box, std::span<const Box> selected) const {
    for (auto i = std::ssize(selected); i-- > candidate.compared_count;) {
      const float overlap = IntersectionOverUnion(box, selected[i]);
      if (overlap >= iou_threshold) return false;
      if (decay < 0) candidate.score *= std::exp(decay * overlap * overlap);
      if (!(candidate.score > score_threshold)) return false;
    }
    candidate.compared_count = static_cast<int32_t>(selected.size());
    return true;
  }
};

// Either pair of opposite corners may describe a box.
Box NormalizeBoxCorners(const Box& box) {
  return {std::min(box.top, box.bottom), std::min(box.left, box.right), std::max(box.top, box.bottom),
          std::max(box.left, box.right)};
}

Status EvaluateNonMaxSuppression(KernelContext& op) {
  const auto scalar = [&](int input) { return op.input(input).As<float>()[0]; };
  const bool has_score_output = op.has_input(kSigma);
  const float sigma = has_score_output ? scalar(kSigma) : 0;
  if (sigma < 0) return MakeInvalidInputError("soft_nms_sigma is {}, but cannot be negative", sigma);
  const SuppressionCriteria criteria = {scalar(kIouThreshold), scalar(kScoreThreshold), sigma > 0 ? -0.5F / sigma : 0};
  const auto* boxes = reinterpret_cast<const Box*>(op.input(kBoxes).data);
  const std::span<const float> scores = op.input(kScores).As<float>();
  const std::span<int32_t> indices = op.output(0).As<int32_t>();
  const std::span<float> selected_scores = has_score_output ? op.output(1).As<float>() : std::span<float>();
  std::ranges::fill(indices, 0);
  std::ranges::fill(selected_scores, 0.0F);

  TENON_ASSIGN(const std::span<Candidate> heap, op.Scratch<Candidate>(std::ssize(scores)));
  TENON_ASSIGN(const std::span<Box> selected, op.Scratch<Box>(std::min(std::ssize(scores), std::ssize(indices))));
  auto end = heap.begin();
  for (int32_t i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > criteria.score_threshold) *end++ = {scores[i], i, 0};
  }
  std::make_heap(heap.begin(), end);
  int32_t count = 0;
  while (count < std::ssize(selected) && end != heap.begin()) {
    std::pop_heap(heap.begin(), end--);
    const float score = end->score;
    const Box box = NormalizeBoxCorners(boxes[end->index]);
    if (!criteria.ApplySuppression(*end, box, selected.first(count))) continue;
    if (end->score != score) {
      std::push_heap(heap.begin(), ++end);  // It may no longer have the highest score.
      continue;
    }
    if (has_score_output) selected_scores[count] = score;
    indices[count] = end->index;
    selected[count++] = box;
  }
  op.output(op.output_count() - 1).As<int32_t>()[0] = count;
  return {};
}

}  // namespace

void DefineNonMaxSuppression(OpTable& table) {
  OpDef def = {.name = "NON_MAX_SUPPRESSION_V4",
               .types = kRealTypes,
               .inputs = {Data("boxes"), Real("scores"), Sizes("max_output_size"), Real("iou_threshold"),
                          Real("score_threshold")},
               .outputs = {Typed("indices", kI32), Typed("count", kI32)},
               .infer = InferSuppression,
               .evaluate = EvaluateNonMaxSuppression};
  table.Add(def);
  def.name = "NON_MAX_SUPPRESSION_V5";
  def.inputs.push_back(Real("soft_nms_sigma"));
  def.outputs.insert(def.outputs.begin() + 1, Real("scores"));
  table.Add(std::move(def));
}

}  // namespace tenon::ops
