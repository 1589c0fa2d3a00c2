#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Where, Cases) {
  ExpectCases({
      {"lists coordinates", "WHERE", {"f32[2,1,2]{0,1,-2,0}"}, {}, {"i64[2,3]{0,0,1,1,0,0}"}},
      {"may find nothing", "WHERE", {"bool[2]{0,0}"}, {}, {"i64[0,1]{}"}},
      {"gives a scalar no coordinates", "WHERE", {"bool[]{1}"}, {}, {"i64[1,0]{}"}},
      {"infers the rank", "WHERE", {"bool[n,3]"}, {}, {"i64[?,2]"}},
  });
}

}  // namespace
}  // namespace tenon::testing
