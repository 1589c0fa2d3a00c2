#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Dilate, Cases) {
  ExpectCases({
      {"fills gaps", "DILATE", {"i8[2]{1,2}", "i32[1]{3}", "i8[]{9}"}, {}, {"i8[4]{1,9,9,2}"}},
      {"keeps an empty input empty", "DILATE", {"i8[0]{}", "i32[1]{3}", "i8[]{9}"}, {}, {"i8[0]{}"}},
      {"needs a positive dilation", "DILATE", {"i8[2]", "i32[1]{0}", "i8[]"}, {}, {"i8"}, "must be positive"},
  });
}

TEST(StableHloPad, Cases) {
  const char* op = "STABLEHLO_PAD";
  ExpectCases({
      {"crops into a gap",
       op,
       {"i8[3]{1,2,3}", "i8[]{9}"},
       {{"edge_padding_low", Ints{-1}}, {"edge_padding_high", Ints{1}}, {"interior_padding", Ints{1}}},
       {"i8[5]{9,2,9,3,9}"}},
      {"crops all away",
       op,
       {"i8[1]{1}", "i8[]{9}"},
       {{"edge_padding_low", Ints{3}}, {"edge_padding_high", Ints{-2}}},
       {"i8[2]{9,9}"}},
      {"checks its lists", op, {"i8[1]", "i8[]"}, {{"interior_padding", Ints{-1}}}, {"i8"}, "interior_padding is [-1]"},
  });
}

}  // namespace
}  // namespace tenon::testing
