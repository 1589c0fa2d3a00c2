#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Rope, Cases) {
  const char* ones = "f32[4]{1,1,1,1}";
  const char* zeros = "f32[4]{0,0,0,0}";
  ExpectCases({
      {"pairs halves", "ROPE", {"f32[1,4]{1,2,3,4}", ones, zeros}, {{"mode", "GPT_NEOX"}}, {"f32[1,4]{-3,-4,1,2}"}},
      {"pairs neighbours", "ROPE", {"f32[1,4]{1,2,3,4}", ones, zeros}, {{"mode", "GPT_J"}}, {"f32[1,4]{-2,1,-4,3}"}},
      {"shares tables among heads",
       "ROPE",
       {"f32[2,2,2]{1,2,3,4,5,6,7,8}", "f32[2,2]{0,0,1,1}", "f32[2,2]{1,1,0,0}"},
       {},
       {"f32[2,2,2]{1,2,-4,3,5,6,-8,7}"}},
      {"rejects an odd axis", "ROPE", {"f32[3]", "f32[3]", "f32[3]"}, {}, {"f32"}, "even last axis"},
  });
}

}  // namespace
}  // namespace tenon::testing
