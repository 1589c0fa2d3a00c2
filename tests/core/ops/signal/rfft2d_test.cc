#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Rfft2d, Cases) {
  const char* op = "RFFT2D";
  const char* x = "f32[2,2]{1,2,3,4}";
  ExpectCases({
      {"transforms both axes", op, {x, "i32[2]{2,2}"}, {}, {"c64[2,2]{10,0,-2,0,-4,0,0,0}"}},
      {"crops and pads", op, {x, "i32[2]{1,4}"}, {}, {"c64[1,3]{3,0,1,-2,-1,0}"}},
      {"takes a width of 1", op, {x, "i32[2]{2,1}"}, {}, {"c64[2,1]{4,0,-2,0}"}},
      {"zero-pads an empty input", op, {"f32[1,0]{}", "i32[2]{1,2}"}, {}, {"c64[1,2]{0,0,0,0}"}},
      {"keeps the batch", op, {"f32[n,1,400]", "i32[2]{1,512}"}, {}, {"c64[n,1,257]"}},
      {"needs powers of two", op, {x, "i32[2]{2,6}"}, {}, {"c64"}, "powers of two"},
  });
}

}  // namespace
}  // namespace tenon::testing
