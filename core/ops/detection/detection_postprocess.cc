// TFLite_Detection_PostProcess is the last stage of an SSD detector: box decoding and non-maximum suppression.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/ops/detection/box.h"
#include "core/ops/op.h"

namespace tenon::ops {
namespace {

enum PostprocessInput : uint8_t { kEncodings, kClassScores, kAnchors };
enum PostprocessOutput : uint8_t { kOutBoxes, kOutClasses, kOutScores, kOutCount };

constexpr int64_t kDefaultDetectionsPerClass = 100;

Status InferPostProcess(ShapeContext& op) {
  TENON_ASSIGN(const int64_t classes, op.ReadPositiveAttribute("num_classes"));
  TENON_ASSIGN(const int64_t detections, op.ReadPositiveAttribute("max_detections"));
  TENON_ASSIGN(const int64_t classes_per_detection, op.ReadPositiveAttribute("max_classes_per_detection"));
  if (op.attributes().Bool("use_regular_nms"))
    TENON_TRY(op.ReadPositiveAttribute("detections_per_class", kDefaultDetectionsPerClass));
  const float iou_threshold = op.attributes().Float("nms_iou_threshold");
  if (std::isnan(iou_threshold) || iou_threshold <= 0 || iou_threshold > 1)
    return MakeInvalidModelError("option nms_iou_threshold is {}, but must be in (0, 1]", iou_threshold);

  TENON_TRY(op.RequireRank(kAnchors, 2));
  TENON_TRY(op.RequireDim(kAnchors, 1, 4, "for the center and size of each anchor"));
  for (const int input : {kEncodings, kClassScores}) {
    TENON_TRY(op.RequireRank(input, 3));
    TENON_TRY(op.RequireDim(input, 0, 1, "since only batch size 1 is supported"));
  }
  const Dim& boxes = op.shape(kEncodings)[1];
  TENON_TRY(op.RequireDim(kClassScores, 1, boxes, "one for each box"));
  if (ProvablyLess(op.shape(kAnchors)[0], boxes))
    return MakeInvalidInputError("{} has too few anchors for {} boxes", op.Describe(kAnchors), boxes.ToString());
  if (ProvablyLess(op.shape(kEncodings)[2], 4))
    return MakeInvalidInputError("{} must have at least 4 values per box on axis 2", op.Describe(kEncodings));
  if (ProvablyLess(op.shape(kClassScores)[2], classes) || ProvablyLess(classes + 1, op.shape(kClassScores)[2])) {
    return MakeInvalidInputError(
        "{} must score {} classes (num_classes) on axis 2, optionally preceded by a background class",
        op.Describe(kClassScores), classes);
  }
  const int64_t slots = detections * classes_per_detection;
  op.SetOutput(kOutBoxes, {1, slots, 4});
  op.SetOutput(kOutClasses, {1, slots});
  op.SetOutput(kOutScores, {1, slots});
  op.SetOutput(kOutCount, {1});
  return {};
}

struct Detection {
  float score;
  int32_t label;
  int32_t anchor;
};

// A total order, since quantized scores are often equal.
bool HasHigherRank(const Detection& a, const Detection& b) {
  return a.score != b.score ? a.score > b.score : std::pair(a.label, a.anchor) < std::pair(b.label, b.anchor);
}

// Ignores NaN. The lanes let the compiler use vector instructions.
float FindMaxScore(std::span<const float> values) {
  constexpr size_t kLanes = 8;
  std::array<float, kLanes> largest = {};
  largest.fill(-INFINITY);
  for (; values.size() >= kLanes; values = values.subspan(kLanes)) {
    for (size_t lane = 0; lane < kLanes; ++lane)
      largest[lane] = values[lane] > largest[lane] ? values[lane] : largest[lane];
  }
  for (const float value : values) largest[0] = std::max(largest[0], value);
  return std::ranges::max(largest);
}

class PostProcessor {
 public:
  explicit PostProcessor(KernelContext& op)
      : op_(op),
        anchors_(static_cast<int32_t>(op.input(kEncodings).shape[1])),
        classes_(static_cast<int32_t>(op.attributes().Int("num_classes"))),
        max_detections_(op.attributes().Int("max_detections")),
        score_threshold_(op.attributes().Float("nms_score_threshold")),
        iou_threshold_(op.attributes().Float("nms_iou_threshold")),
        scales_{op.attributes().Float("y_scale"), op.attributes().Float("x_scale"), op.attributes().Float("h_scale"),
                op.attributes().Float("w_scale")} {}

  Status Run() {
    TENON_ASSIGN(candidates_, op_.Scratch<Detection>(anchors_));
    TENON_ASSIGN(selected_boxes_, op_.Scratch<Box>(max_detections_));
    for (const int output : {kOutBoxes, kOutClasses, kOutScores})
      std::ranges::fill(op_.output(output).As<float>(), 0.0F);
    TENON_ASSIGN(const int64_t count,
                 op_.attributes().Bool("use_regular_nms") ? RunPerClassNms() : RunClassAgnosticNms());
    op_.output(kOutCount).As<float>()[0] = static_cast<float>(count);
    return {};
  }

 private:
  // Ranks boxes by their maximum score, and reports each with its top max_classes_per_detection classes.
  Result<int64_t> RunClassAgnosticNms() {
    size_t count = 0;
    for (int32_t anchor = 0; anchor < anchors_; ++anchor) {
      const float score = FindMaxScore(GetScores(anchor));
      if (score >= score_threshold_) candidates_[count++] = {score, 0, anchor};
    }
    TENON_ASSIGN(const std::span<Detection> selected, op_.Scratch<Detection>(max_detections_));
    TENON_ASSIGN(const std::span<Detection> labels, op_.Scratch<Detection>(classes_));
    const int64_t selected_count = Suppress(candidates_.first(count), selected);
    const int64_t slots_per_detection = op_.attributes().Int("max_classes_per_detection");
    const int64_t reported = std::min<int64_t>(slots_per_detection, classes_);
    for (int64_t i = 0; i < selected_count; ++i) {
      const std::span<const float> scores = GetScores(selected[i].anchor);
      for (int32_t label = 0; label < classes_; ++label) {
        labels[label] = {std::isnan(scores[label]) ? -INFINITY : scores[label], label, selected[i].anchor};
      }
      std::partial_sort(labels.begin(), labels.begin() + reported, labels.end(), HasHigherRank);
      for (int64_t k = 0; k < reported; ++k) WriteDetection(i * slots_per_detection + k, labels[k]);
    }
    return selected_count;
  }

  // Boxes suppress only those of their own class.
  Result<int64_t> RunPerClassNms() {
    const int64_t max_per_class =
        std::min(max_detections_, op_.attributes().Int("detections_per_class", kDefaultDetectionsPerClass));
    TENON_ASSIGN(const std::span<Detection> best, op_.Scratch<Detection>(max_detections_ + max_per_class));
    int64_t best_count = 0;
    for (int32_t label = 0; label < classes_; ++label) {
      const float min_score = best_count == max_detections_ ? best[max_detections_ - 1].score : score_threshold_;
      size_t count = 0;
      for (int32_t anchor = 0; anchor < anchors_; ++anchor) {
        const float score = GetScores(anchor)[label];
        if (score >= min_score) candidates_[count++] = {score, label, anchor};
      }
      best_count += Suppress(candidates_.first(count), best.subspan(best_count, max_per_class));
      std::sort(best.begin(), best.begin() + best_count, HasHigherRank);
      best_count = std::min(best_count, max_detections_);
    }
    for (int64_t i = 0; i < best_count; ++i) WriteDetection(i, best[i]);
    return best_count;
  }

  // Selects candidates by descending score until `selected` is full. A heap avoids sorting and decoding the rest.
  int64_t Suppress(std::span<Detection> candidates, std::span<Detection> selected) const {
    const auto has_lower_rank = [](const Detection& a, const Detection& b) { return HasHigherRank(b, a); };
    std::ranges::make_heap(candidates, has_lower_rank);
    int64_t count = 0;
    for (auto end = candidates.end(); end != candidates.begin() && count < std::ssize(selected);) {
      std::pop_heap(candidates.begin(), end--, has_lower_rank);
      const Box box = DecodeBox(end->anchor);
      const auto overlaps = [&](const Box& other) { return IntersectionOverUnion(other, box) > iou_threshold_; };
      if (std::ranges::any_of(selected_boxes_.first(count), overlaps)) continue;
      selected_boxes_[count] = box;
      selected[count++] = *end;
    }
    return count;
  }

  // Excludes the background class.
  std::span<const float> GetScores(int64_t anchor) const {
    const TensorView& scores = op_.input(kClassScores);
    return {reinterpret_cast<const float*>(scores.data) + (anchor + 1) * scores.shape[2] - classes_,
            static_cast<size_t>(classes_)};
  }

  // Encodings and anchors both hold y, x, height and width.
  Box DecodeBox(int64_t index) const {
    const float* encoding = op_.input(kEncodings).As<float>().data() + index * op_.input(kEncodings).shape[2];
    const float* anchor = op_.input(kAnchors).As<float>().data() + index * 4;
    const auto centre = [&](int axis) {
      return static_cast<float>(encoding[axis] / scales_[axis] * anchor[axis + 2] + anchor[axis]);
    };
    const auto half = [&](int axis) {
      return static_cast<float>(std::exp(encoding[axis + 2] / scales_[axis + 2]) * anchor[axis + 2] / 2);
    };
    const float half_height = half(0);
    const float half_width = half(1);
    return {centre(0) - half_height, centre(1) - half_width, centre(0) + half_height, centre(1) + half_width};
  }

  void WriteDetection(int64_t slot, const Detection& detection) const {
    reinterpret_cast<Box*>(op_.output(kOutBoxes).data)[slot] = DecodeBox(detection.anchor);
    op_.output(kOutClasses).As<float>()[slot] = static_cast<float>(detection.label);
    op_.output(kOutScores).As<float>()[slot] = detection.score;
  }

  KernelContext& op_;
  int32_t anchors_;
  int32_t classes_;
  int64_t max_detections_;
  float score_threshold_;
  float iou_threshold_;
  std::array<double, 4> scales_;
  std::span<Detection> candidates_;
  std::span<Box> selected_boxes_;
};

}  // namespace

void DefineDetectionPostProcess(OpTable& table) {
  table.Add({.name = "TFLite_Detection_PostProcess",
             .types = kRealTypes,
             .inputs = {Data("box_encodings"), Real("class_scores"), Real("anchors")},
             .outputs = {Typed("boxes", kF32), Typed("classes", kF32), Typed("scores", kF32), Typed("count", kF32)},
             .infer = InferPostProcess,
             .evaluate = [](KernelContext& op) { return PostProcessor(op).Run(); }});
}

}  // namespace tenon::ops
