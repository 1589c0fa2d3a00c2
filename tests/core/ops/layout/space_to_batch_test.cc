#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(SpaceToBatch, Cases) {
  const char* space = "u8(1,9)[1,3,1]{1,2,3}";
  const char* batch = "u8(1,9)[2,2,1]{9,2,1,3}";
  ExpectCases({
      {"pads with the zero point", "SPACE_TO_BATCH_ND", {space, "i32[1]{2}", "i32[1,2]{1,0}"}, {}, {batch}},
      {"crops", "BATCH_TO_SPACE_ND", {batch, "i32[1]{2}", "i32[1,2]{1,0}"}, {}, {space}},
      {"keeps symbols", "SPACE_TO_BATCH_ND", {"f32[n,h,3]", "i32[1]{2}", "i32[1,2]{1,1}"}, {}, {"f32[2*n,h//2+1,3]"}},
      {"needs whole blocks",
       "BATCH_TO_SPACE_ND",
       {space, "i32[1]{2}", "i32[1,2]{0,0}"},
       {},
       {"u8(1,9)"},
       "multiple of 2"},
      {"needs a positive block",
       "SPACE_TO_BATCH_ND",
       {space, "i32[1]{0}", "i32[1,2]{0,0}"},
       {},
       {"u8(1,9)"},
       "block sizes [0]"},
  });
}

}  // namespace
}  // namespace tenon::testing
