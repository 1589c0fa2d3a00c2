#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Reverse, Cases) {
  const char* grid = "i8[2,3]{1,2,3,4,5,6}";
  ExpectCases({
      {"reverses one axis", "REVERSE_V2", {grid, "i32[1]{-1}"}, {}, {"i8[2,3]{3,2,1,6,5,4}"}},
      {"reverses both", "REVERSE_V2", {grid, "i32[2]{1,0}"}, {}, {"i8[2,3]{6,5,4,3,2,1}"}},
      {"reverses starts", "REVERSE_SEQUENCE", {grid, "i64[2]{2,0}"}, {{"seq_dim", 1}}, {"i8[2,3]{2,1,3,4,5,6}"}},
      {"checks lengths",
       "REVERSE_SEQUENCE",
       {grid, "i32[2]{1,4}"},
       {{"seq_dim", 1}},
       {"i8"},
       "length 4, outside the range [0, 3]"},
  });
}

}  // namespace
}  // namespace tenon::testing
