#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Split, Cases) {
  ExpectCases({
      {"splits rows", "SPLIT", {"i32[]{-1}", "i8[2,2]{1,2,3,4}"}, {}, {"i8[2,1]{1,3}", "i8[2,1]{2,4}"}},
      {"keeps symbols", "SPLIT", {"i32[]{0}", "f32[n,3]"}, {}, {"f32[n//2,3]", "f32[n//2,3]"}},
      {"requires an even split", "SPLIT", {"i32[]{0}", "f32[3]"}, {}, {"f32", "f32"}, "has 3 on axis 0"},
      {"infers -1",
       "SPLIT_V",
       {"i8[3]{1,2,3}", "i32[3]{0,-1,1}", "i32[]{0}"},
       {},
       {"i8[0]{}", "i8[2]{1,2}", "i8[1]{3}"}},
      {"infers -1 from symbols", "SPLIT_V", {"f32[n]", "i32[2]{2,-1}", "i32[]{0}"}, {}, {"f32[2]", "f32[n-2]"}},
      {"must add up", "SPLIT_V", {"f32[3]", "i32[2]{2,2}", "i32[]{0}"}, {}, {"f32", "f32"}, "sum to 4"},
      {"leaves no negative rest", "SPLIT_V", {"f32[3]", "i32[2]{4,-1}", "i32[]{0}"}, {}, {"f32", "f32"}, "negative"},
      {"drops the axis", "UNPACK", {"i8[2,2]{1,2,3,4}"}, {{"axis", 1}}, {"i8[2]{1,3}", "i8[2]{2,4}"}},
      {"needs an output for each", "UNPACK", {"f32[3]"}, {}, {"f32", "f32"}, "expected 2 on axis 0"},
  });
}

}  // namespace
}  // namespace tenon::testing
