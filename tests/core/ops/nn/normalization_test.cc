#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Normalization, Cases) {
  ExpectCases({
      {"does not overflow", "SOFTMAX", {"f32[3]{1000,1000,-inf}"}, {{"beta", 1.0}}, {"f32[3]{0.5,0.5,0}"}},
      {"keeps a NaN to its row", "SOFTMAX", {"f32[2,2]{1,nan,3,3}"}, {{"beta", 1.0}}, {"f32[2,2]{nan,nan,0.5,0.5}"}},
      {"takes empty rows", "SOFTMAX", {"f32[2,0]{}"}, {}, {"f32[2,0]{}"}},
      {"rejects a scalar", "SOFTMAX", {"f32[]"}, {}, {"f32"}, "rank 1 or more"},
      {"does not underflow", "LOG_SOFTMAX", {"f32[2]{0,-1000}"}, {}, {"f32[2]{0,-1000}"}},
      {"leaves zeros alone", "L2_NORMALIZATION", {"f32[2,2]{3,4,0,0}"}, {}, {"f32[2,2]{0.6,0.8,0,0}"}},
      {"sums neighbours",
       "LOCAL_RESPONSE_NORMALIZATION",
       {"f32[3]{3,4,0}"},
       {{"radius", 1}, {"alpha", 1.0}, {"beta", 0.5}},
       {"f32[3]{0.6,0.8,0}"}},
      {"rejects a negative radius",
       "LOCAL_RESPONSE_NORMALIZATION",
       {"f32[3]"},
       {{"radius", -1}},
       {"f32"},
       "cannot be negative"},
  });
}

TEST(CircleNormalization, Cases) {
  const char* scale = "f32[2]{1,10}";
  ExpectCases({
      {"scales each channel", "RMS_NORM", {"f32[1,2]{1,-1}", scale}, {{"epsilon", 3.0}}, {"f32[1,2]{0.5,-5}"}},
      {"rejects other scales", "RMS_NORM", {"f32[1,3]", scale}, {}, {"f32"}, "expected 2 on axis 1"},
      {"has channels last in images",
       "INSTANCE_NORM",
       {"f32[1,1,2,2]{1,8,3,0}", scale, "f32[1]{5}"},
       {},
       {"f32[1,1,2,2]{4,15,6,-5}"}},
      {"has channels first in sequences",
       "INSTANCE_NORM",
       {"f32[1,2,2]{1,3,8,0}", scale, "f32[1]{5}"},
       {{"fused_activation_function", "RELU"}},
       {"f32[1,2,2]{4,6,15,0}"}},
  });
}

}  // namespace
}  // namespace tenon::testing
