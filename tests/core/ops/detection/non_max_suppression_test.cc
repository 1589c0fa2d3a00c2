#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(NonMaxSuppression, Cases) {
  const char* hard = "NON_MAX_SUPPRESSION_V4";
  const char* soft = "NON_MAX_SUPPRESSION_V5";
  // The second, whose corners are flipped, covers half of the first.
  const char* boxes = "f32[3,4]{0,0,2,2, 2,1,0,0, 5,5,6,6}";
  const char* scores = "f32[3]{0.9,0.8,0.7}";
  ExpectCases({
      {"drops overlaps, and pads",
       hard,
       {boxes, scores, "i32[]{3}", "f32[]{0.5}", "f32[]{0}"},
       {},
       {"i32[3]{0,2,0}", "i32[]{2}"}},
      {"picks a flat box once",
       hard,
       {"f32[2,4]{0,0,0,1, 0,0,1,1}", "f32[2]{2,1}", "i32[]{2}", "f32[]{0.5}", "f32[]{0}"},
       {},
       {"i32[2]{0,1}", "i32[]{2}"}},
      {"may have no boxes",
       hard,
       {"f32[0,4]{}", "f32[0]{}", "i32[]{1}", "f32[]{0.5}", "f32[]{0}"},
       {},
       {"i32[1]{0}", "i32[]{0}"}},
      {"lowers scores",
       soft,
       {boxes, scores, "i32[]{3}", "f32[]{1}", "f32[]{0}", "f32[]{0.125}"},
       {},
       {"i32[3]{0,2,1}", "f32[3]{0.9,0.7,0.2943036}", "i32[]{3}"}},
      {"checks sigma",
       soft,
       {boxes, scores, "i32[]{3}", "f32[]{1}", "f32[]{0}", "f32[]{-1}"},
       {},
       {"i32", "f32", "i32"},
       "soft_nms_sigma is -1"},
  });
}

}  // namespace
}  // namespace tenon::testing
