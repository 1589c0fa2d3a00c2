#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

void SetOptions(Graph& graph) {
  Attributes& options = graph.nodes[0].attributes;
  for (const char* scale : {"y_scale", "x_scale", "h_scale", "w_scale"}) options.Set(scale, 2.0);
  options.Set("num_classes", 2);
  options.Set("max_detections", 2);
  options.Set("max_classes_per_detection", 1);
  options.Set("nms_score_threshold", 0.5);
  options.Set("nms_iou_threshold", 0.5);
}

TEST(DetectionPostProcess, Cases) {
  const char* op = "TFLite_Detection_PostProcess";
  // Two anchors that decode to the same box, each with a background score and two classes.
  const auto inputs = {"f32[1,2,4]{0,0,0,0, 1,0,0,0}", "f32[1,2,3]{1,0.1,0.9, 1,0.8,0.2}",
                       "f32[2,4]{1,1,2,2, 0,1,2,2}"};
  ExpectCases({
      {"suppresses across classes",
       op,
       inputs,
       {},
       {"f32[1,2,4]{0,0,2,2,0,0,0,0}", "f32[1,2]{1,0}", "f32[1,2]{0.9,0}", "f32[1]{1}"},
       nullptr,
       SetOptions},
      {"suppresses within classes",
       op,
       inputs,
       {{"use_regular_nms", 1}},
       {"f32[1,2,4]{0,0,2,2,0,0,2,2}", "f32[1,2]{1,0}", "f32[1,2]{0.9,0.8}", "f32[1]{2}"},
       nullptr,
       SetOptions},
      {"needs an anchor for each box",
       op,
       {"f32[1,3,4]", "f32[1,3,2]", "f32[2,4]"},
       {},
       {"f32", "f32", "f32", "f32"},
       "too few anchors",
       SetOptions},
      {"counts classes",
       op,
       {"f32[1,2,4]", "f32[1,2,4]", "f32[2,4]"},
       {},
       {"f32", "f32", "f32", "f32"},
       "must score 2 classes",
       SetOptions},
  });
}

}  // namespace
}  // namespace tenon::testing
