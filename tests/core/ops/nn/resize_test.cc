#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Resize, Cases) {
  const char* bilinear = "RESIZE_BILINEAR";
  const char* pair = "f32[1,1,2,1]{0,12}";
  ExpectCases({
      {"starts at the corner", bilinear, {pair, "i32[2]{1,4}"}, {}, {"f32[1,1,4,1]{0,6,12,12}"}},
      {"aligns corners", bilinear, {pair, "i32[2]{1,4}"}, {{"align_corners", 1}}, {"f32[1,1,4,1]{0,4,8,12}"}},
      {"aligns centres", bilinear, {pair, "i32[2]{1,4}"}, {{"half_pixel_centers", 1}}, {"f32[1,1,4,1]{0,3,9,12}"}},
      {"moves any type", "RESIZE_NEAREST_NEIGHBOR", {"i64[1,2,1,1]{5,6}", "i32[2]{3,1}"}, {}, {"i64[1,3,1,1]{5,5,6}"}},
      {"keeps symbols", bilinear, {"f32[n,h,w,c]", "i32[2]{3,4}"}, {}, {"f32[n,3,4,c]"}},
      {"may give nothing", bilinear, {pair, "i32[2]{0,4}"}, {}, {"f32[1,0,4,1]{}"}},
      {"rejects an empty input image", bilinear, {"f32[1,0,2,1]{}", "i32[2]{2,2}"}, {}, {"f32"}, "no pixels"},
      {"rejects a negative size", bilinear, {pair, "i32[2]{-1,4}"}, {}, {"f32"}, "cannot be negative"},
  });
}

}  // namespace
}  // namespace tenon::testing
