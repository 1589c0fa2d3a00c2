#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Pad, Cases) {
  ExpectCases({
      {"adds zeros", "PAD", {"f32[1,2]{1,2}", "i32[2,2]{1,0,0,1}"}, {}, {"f32[2,3]{0,0,0,1,2,0}"}},
      {"adds the zero point", "PAD", {"i8(0.5,-3)[1]{4}", "i64[1,2]{1,1}"}, {}, {"i8(0.5,-3)[3]{-3,4,-3}"}},
      {"pads an empty input", "PADV2", {"i16[0,2]{}", "i32[2,2]{0,1,1,0}", "i16[]{7}"}, {}, {"i16[1,3]{7,7,7}"}},
      {"keeps symbols", "PAD", {"f32[n,8]", "i32[2,2]{0,0,1,1}"}, {}, {"f32[n,10]"}},
      {"does not crop", "PAD", {"f32[2]", "i32[1,2]{-1,0}"}, {}, {"f32"}, "holds -1"},
  });
}

TEST(MirrorPad, Cases) {
  const char* op = "MIRROR_PAD";
  ExpectCases({
      {"reflects", op, {"i8[3]{1,2,3}", "i32[1,2]{2,1}"}, {}, {"i8[6]{3,2,1,2,3,2}"}},
      {"repeats edges and corners",
       op,
       {"i8[1,2]{1,2}", "i32[2,2]{0,1,2,0}"},
       {{"mode", "SYMMETRIC"}},
       {"i8[2,4]{2,1,1,2,2,1,1,2}"}},
      {"needs enough to mirror", op, {"f32[2]", "i32[1,2]{2,0}"}, {}, {"f32"}, "too small on axis 0"},
  });
}

}  // namespace
}  // namespace tenon::testing
