#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Unique, Cases) {
  ExpectCases({
      {"keeps the first order", "UNIQUE", {"i32[5]{7,3,7,-1,3}"}, {}, {"i32[3]{7,3,-1}", "i64[5]{0,1,0,2,1}"}},
      {"merges the two zeros", "UNIQUE", {"f32[2]{0,-0.0}"}, {}, {"f32[1]{0}", "i32[2]{0,0}"}},
      {"infers how many indices", "UNIQUE", {"f32[n]"}, {}, {"f32[?]", "i32[n]"}},
  });
}

}  // namespace
}  // namespace tenon::testing
