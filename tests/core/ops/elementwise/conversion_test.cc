#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Cast, Cases) {
  const char* op = "CAST";
  ExpectCases({
      {"truncates", op, {"f32[2]{-1.9,1.9}"}, {}, {"i64[2]{-1,1}"}},
      {"saturates", op, {"f32[3]{-3e9,2147483648,nan}"}, {}, {"i32[3]{-2147483648,2147483647,2147483647}"}},
      {"saturates at 0", op, {"f64[3]{-5,255.5,inf}"}, {}, {"u8[3]{0,255,255}"}},
      {"wraps integers", op, {"i32[2]{-1,257}"}, {}, {"u8[2]{255,1}"}},
      {"takes any byte", op, {"bool[2]{0,2}"}, {}, {"f32[2]{0,1}"}},
      {"tests for 0", op, {"f32[2]{0,0.1}"}, {}, {"bool[2]{0,1}"}},
      {"ignores scales", op, {"u8(0.5,3)[1]{7}"}, {}, {"f32[1]{7}"}},
      {"takes the real part", op, {"c64[1]{2.5,3}"}, {}, {"i32[1]{2}"}},
      {"converts to float16", op, {"i32[2]{-3,2049}"}, {}, {"f16[2]{-3,2048}"}},
      {"unpacks", op, {"i4[3]{-8,7,1}"}, {}, {"f32[3]{-8,7,1}"}},
      {"packs", op, {"f32[3]{-20,1.9,7}"}, {}, {"i4[3]{-8,1,7}"}},
  });
}

TEST(Bitcast, Cases) {
  const char* op = "BITCAST";
  ExpectCases({
      {"keeps the bits", op, {"f32[1]{1}"}, {}, {"i32[1]{1065353216}"}},
      {"splits elements", op, {"u16[1]{513}"}, {}, {"u8[1,2]{1,2}"}},
      {"joins elements", op, {"u8[1,2]{1,2}"}, {}, {"u16[1]{513}"}},
      {"needs whole elements", op, {"u8[n,3]"}, {}, {"f32"}, "expected 4 on axis 1"},
  });
}

TEST(Quantize, Cases) {
  ExpectCases({
      {"rounds and saturates", "QUANTIZE", {"f32[3]{-0.25,0.7,99}"}, {}, {"i8(0.5,-1)[3]{-2,0,127}"}},
      {"goes by channel", "QUANTIZE", {"f32[2,2]{2,2,4,4}"}, {}, {"i8(1 2,0 1,1)[2,2]{2,2,4,3}"}},
      {"requantizes", "QUANTIZE", {"u8(0.5,128)[2]{0,130}"}, {}, {"i8(0.5,0)[2]{-128,2}"}},
      {"widens to int32", "QUANTIZE", {"i16(1,0)[2]{-32768,3}"}, {}, {"i32(0.25,0)[2]{-131072,12}"}},
      {"needs a scale", "QUANTIZE", {"i32[1]"}, {}, {"i8(1,0)"}, "has no scale"},
      {"unpacks", "DEQUANTIZE", {"i4(0.5,0)[3]{-8,7,1}"}, {}, {"f32[3]{-4,3.5,0.5}"}},
      {"widens float16", "DEQUANTIZE", {"f16[1]{1.5}"}, {}, {"f32[1]{1.5}"}},
  });
}

}  // namespace
}  // namespace tenon::testing
