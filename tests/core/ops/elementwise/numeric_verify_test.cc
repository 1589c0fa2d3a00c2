#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(NumericVerify, Cases) {
  const std::initializer_list<const char*> inputs = {"i8(0.5,0)[2]{2,4}", "f32[2]{1,4}"};
  ExpectCases({
      {"gives the errors", "NumericVerify", inputs, {{"tolerance", 1.0}}, {"f32[2]{0,-2}"}},
      {"fails if asked",
       "NumericVerify",
       inputs,
       {{"tolerance", 1.0}, {"log_if_failed", 1}},
       {"f32"},
       "element 1 is 2"},
  });
}

}  // namespace
}  // namespace tenon::testing
