#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(SpaceToDepth, Cases) {
  const char* space = "i8[1,2,4,1]{1,2,3,4,5,6,7,8}";
  const char* depth = "i8[1,1,2,4]{1,2,5,6,3,4,7,8}";
  ExpectCases({
      {"gathers blocks", "SPACE_TO_DEPTH", {space}, {{"block_size", 2}}, {depth}},
      {"spreads blocks", "DEPTH_TO_SPACE", {depth}, {{"block_size", 2}}, {space}},
      {"keeps symbols", "DEPTH_TO_SPACE", {"f32[n,h,w,8]"}, {{"block_size", 2}}, {"f32[n,2*h,2*w,2]"}},
      {"needs whole blocks", "SPACE_TO_DEPTH", {space}, {{"block_size", 3}}, {"i8"}, "must be a multiple of 3"},
  });
}

}  // namespace
}  // namespace tenon::testing
