#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Concatenation, Cases) {
  const char* op = "CONCATENATION";
  ExpectCases({
      {"joins rows", op, {"f32[2,1]{1,2}", "f32[2,2]{3,4,5,6}"}, {{"axis", 1}}, {"f32[2,3]{1,3,4,2,5,6}"}},
      {"skips an empty input", op, {"i32[0,2]{}", "i32[1,2]{1,2}"}, {}, {"i32[1,2]{1,2}"}},
      {"joins scalars", op, {"i32[]{7}", "i32[]{8}"}, {}, {"i32[2]{7,8}"}},
      {"requantizes", op, {"u8(1,0)[1]{4}", "u8(0.5,10)[1]{14}"}, {}, {"u8(2,1)[2]{3,2}"}},
      {"keeps symbols", op, {"f32[n,4]", "f32[n,4]"}, {}, {"f32[2*n,4]"}},
      {"infers the shape from any input", op, {"f32[n,1]", "f32[3,m]"}, {{"axis", -1}}, {"f32[3,m+1]"}},
      {"names the mismatched axis", op, {"f32[2,3]", "f32[4,3]"}, {{"axis", 1}}, {"f32"}, "expected 2 on axis 0"},
      {"rejects mixed types", op, {"f32[2]", "i32[2]"}, {}, {"f32"}, "must be float32"},
  });
}

TEST(Pack, Cases) {
  ExpectCases({
      {"adds a last axis", "PACK", {"i64[2]{1,2}", "i64[2]{3,4}"}, {{"axis", -1}}, {"i64[2,2]{1,3,2,4}"}},
      {"keeps symbols", "PACK", {"f32[n]", "f32[n]", "f32[n]"}, {}, {"f32[3,n]"}},
      {"needs equal shapes", "PACK", {"f32[2]", "f32[3]"}, {}, {"f32"}, "expected 2 on axis 0"},
  });
}

}  // namespace
}  // namespace tenon::testing
