#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(MakeUnaryOp, Cases) {
  ExpectCases({
      {"wraps the lowest integer", "ABS", {"i8[3]{-128,-3,4}"}, {}, {"i8[3]{-128,3,4}"}},
      {"wraps the lowest integer", "NEG", {"i32[2]{-2147483648,5}"}, {}, {"i32[2]{-2147483648,-5}"}},
      {"wraps", "SQUARE", {"i16[2]{-3,256}"}, {}, {"i16[2]{9,0}"}},
      {"takes doubles", "SIGN", {"f64[3]{-2.5,0,7}"}, {}, {"f64[3]{-1,0,1}"}},
      {"rescales", "ABS", {"i8(0.5,10)[2]{2,14}"}, {}, {"i8(1,-100)[2]{-96,-98}"}},
      {"rounds ties to even", "ROUND", {"f32[4]{0.5,1.5,2.5,-3.5}"}, {}, {"f32[4]{0,2,2,-4}"}},
      {"saturates at 0 and below", "LOG", {"i8(1,0)[3]{-4,0,1}"}, {}, {"i8(0.1,5)[3]{-128,-128,5}"}},
      {"saturates at 0", "RSQRT", {"i8(1,0)[2]{0,4}"}, {}, {"i8(0.25,0)[2]{127,2}"}},
      {"takes any byte", "LOGICAL_NOT", {"bool[3]{0,1,2}"}, {}, {"bool[3]{1,0,0}"}},
      {"takes an empty tensor", "EXP", {"f32[0,3]{}"}, {}, {"f32[0,3]{}"}},
      {"keeps symbols", "SIN", {"f32[n,3]"}, {}, {"f32[n,3]"}},
      {"does not overflow", "COMPLEX_ABS", {"c64[2]{3,-4,3e30,4e30}"}, {}, {"f32[2]{5,5e30}"}},
      {"gives the first part", "REAL", {"c64[1]{3,-4}"}, {}, {"f32[1]{3}"}},
      {"gives the second part", "IMAG", {"c64[1]{3,-4}"}, {}, {"f32[1]{-4}"}},
      {"checks the precision", "REAL", {"c64[1]"}, {}, {"f64"}, "must be float32"},
  });
}

TEST(Activations, Cases) {
  const char* x = "f32[5]{-7,-0.5,0,0.5,7}";
  ExpectCases({
      {"clamps", "RELU", {x}, {}, {"f32[5]{0,0,0,0.5,7}"}},
      {"clamps", "RELU6", {x}, {}, {"f32[5]{0,0,0,0.5,6}"}},
      {"clamps", "RELU_0_TO_1", {x}, {}, {"f32[5]{0,0,0,0.5,1}"}},
      {"clamps", "RELU_N1_TO_1", {x}, {}, {"f32[5]{-1,-0.5,0,0.5,1}"}},
      {"takes a slope over 1", "LEAKY_RELU", {x}, {{"alpha", 2.0}}, {"f32[5]{-14,-1,0,0.5,7}"}},
      {"matches the formula", "HARD_SWISH", {x}, {}, {"f32[5]{0,-0.208333,0,0.291667,7}"}},
      {"is exact by default", "GELU", {"f32[2]{-2,1}"}, {}, {"f32[2]{-0.04550026,0.8413447}"}},
      {"approximates", "GELU", {"f32[2]{-2,1}"}, {{"approximate", 1}}, {"f32[2]{-0.04540231,0.841192}"}},
  });
}

TEST(Binning, Cases) {
  const Attribute boundaries = {"boundaries", std::vector{0.0, 10.0, 100.0}};
  const Attribute unsorted = {"boundaries", std::vector{1.0, 0.0}};
  const char* x = "f32[4]{-5,0.4,0.6,9}";
  ExpectCases({
      {"puts a boundary above", "BUCKETIZE", {"i64[4]{-5,10,99,150}"}, {boundaries}, {"i32[4]{0,2,2,3}"}},
      {"needs order", "BUCKETIZE", {"f32[1]"}, {unsorted}, {"i32"}, "ascending"},
      {"shifts the range to represent 0",
       "FAKE_QUANT",
       {x},
       {{"min", -0.9}, {"max", 2.1}, {"num_bits", 2}},
       {"f32[4]{-1,0,1,2}"}},
      {"narrows the range",
       "FAKE_QUANT",
       {x},
       {{"min", -1.0}, {"max", 1.0}, {"num_bits", 2}, {"narrow_range", 1}},
       {"f32[4]{-1,0,1,1}"}},
      {"checks the bits", "FAKE_QUANT", {x}, {{"max", 1.0}, {"num_bits", 40}}, {"f32"}, "from 2 to 16"},
      {"checks the range", "FAKE_QUANT", {x}, {{"num_bits", 8}}, {"f32"}, "ascending"},
  });
}

}  // namespace
}  // namespace tenon::testing
