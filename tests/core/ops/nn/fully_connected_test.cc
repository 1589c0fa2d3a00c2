#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(FullyConnected, Cases) {
  const char* op = "FULLY_CONNECTED";
  const char* weights = "f32[1,2]{1,10}";
  ExpectCases({
      {"flattens the input into rows", op, {"f32[1,4]{1,2,3,4}", weights, "f32[1]{100}"}, {}, {"f32[2,1]{121,143}"}},
      {"activates", op, {"f32[2]{1,2}", weights}, {{"fused_activation_function", "RELU6"}}, {"f32[1,1]{6}"}},
      {"gives the bias for empty rows", op, {"f32[2,0]{}", "f32[1,0]{}", "f32[1]{3}"}, {}, {"f32[2,1]{3,3}"}},
      {"flattens symbols", op, {"f32[n,4,2]", weights}, {}, {"f32[4*n,1]"}},
      {"keeps axes", op, {"f32[n,t,2]", weights}, {{"keep_num_dims", 1}}, {"f32[n,t,1]"}},
      {"rejects part of a row", op, {"f32[3]", weights}, {}, {"f32"}, "whole rows of 2"},
      {"keeps axes only for whole rows",
       op,
       {"f32[1,4]", weights},
       {{"keep_num_dims", 1}},
       {"f32"},
       "expected 2 on axis 1"},
  });
}

}  // namespace
}  // namespace tenon::testing
