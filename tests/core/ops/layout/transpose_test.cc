#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Transpose, Cases) {
  const char* op = "TRANSPOSE";
  ExpectCases({
      {"swaps axes", op, {"i8[2,3]{1,2,3,4,5,6}", "i32[2]{-1,0}"}, {}, {"i8[3,2]{1,4,2,5,3,6}"}},
      {"leaves a scalar", op, {"c128[]{1,2}", "i32[0]{}"}, {}, {"c128[]{1,2}"}},
      {"keeps symbols", op, {"f32[n,m,3]", "i32[3]{2,0,1}"}, {}, {"f32[3,n,m]"}},
      {"needs each axis once", op, {"f32[2,2]", "i32[2]{1,1}"}, {}, {"f32"}, "names axis 1 twice"},
  });
}

}  // namespace
}  // namespace tenon::testing
