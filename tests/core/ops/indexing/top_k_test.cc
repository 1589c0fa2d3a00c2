#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(TopK, Cases) {
  const char* op = "TOPK_V2";
  ExpectCases({
      {"keeps ties in order",
       op,
       {"f32[2,3]{-1,2,2,-3,-2,-1}", "i32[]{2}"},
       {},
       {"f32[2,2]{2,2,-1,-2}", "i32[2,2]{1,2,2,1}"}},
      {"scans a long row",
       op,
       {"i8[14]{1,2,3,4,5,6,7,8,9,10,11,12,13,13}", "i16[]{1}"},
       {},
       {"i8[1]{13}", "i16[1]{12}"}},
      {"keeps symbols", op, {"f32[n,m]", "i32[]{3}"}, {}, {"f32[n,3]", "i32[n,3]"}},
      {"needs k elements", op, {"f32[2]", "i32[]{3}"}, {}, {"f32", "i32"}, "fewer than k = 3"},
  });
}

}  // namespace
}  // namespace tenon::testing
