#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(DynamicUpdateSlice, Cases) {
  const char* op = "DYNAMIC_UPDATE_SLICE";
  ExpectCases({
      {"clamps the start indices",
       op,
       {"i8[2,3]{1,2,3,4,5,6}", "i8[1,2]{8,9}", "i32[2]{-5,7}"},
       {},
       {"i8[2,3]{1,8,9,4,5,6}"}},
      {"may update nothing", op, {"i8[1]{1}", "i8[0]{}", "i64[1]{1}"}, {}, {"i8[1]{1}"}},
      {"updates int4", op, {"i4[3]{1,2,3}", "i4[1]{-8}", "i32[1]{1}"}, {}, {"i4[3]{1,-8,3}"}},
      {"rejects an oversized update", op, {"f32[2]", "f32[3]", "i32[1]"}, {}, {"f32"}, "is larger on axis 0"},
  });
}

}  // namespace
}  // namespace tenon::testing
