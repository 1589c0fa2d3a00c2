#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Tile, Cases) {
  ExpectCases({
      {"repeats each axis", "TILE", {"i8[2,1]{1,2}", "i32[2]{2,2}"}, {}, {"i8[4,2]{1,1,2,2,1,1,2,2}"}},
      {"keeps symbols", "TILE", {"f32[n,m]", "i64[2]{3,0}"}, {}, {"f32[3*n,0]"}},
      {"adds axes", "BROADCAST_TO", {"i8[2,1]{1,2}", "i32[3]{2,2,2}"}, {}, {"i8[2,2,2]{1,1,2,2,1,1,2,2}"}},
      {"infers the shape from the input", "BROADCAST_TO", {"f32[n,3]", "i32[2]"}, {}, {"f32[?,3]"}},
      {"broadcasts only an extent of 1", "BROADCAST_TO", {"f32[2]", "i32[1]{4}"}, {}, {"f32"}, "expected 4 on axis 0"},
  });
}

}  // namespace
}  // namespace tenon::testing
