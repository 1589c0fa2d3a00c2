#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Broadcasting, Cases) {
  ExpectCases({
      {"broadcasts both inputs", "SUB", {"i32[2,1]{10,20}", "i32[3]{1,2,3}"}, {}, {"i32[2,3]{9,8,7,19,18,17}"}},
      {"broadcasts a middle axis",
       "ADD",
       {"i32[2,1,2]{1,2,3,4}", "i32[2,1]{10,20}"},
       {},
       {"i32[2,2,2]{11,12,21,22,13,14,23,24}"}},
      {"takes scalars", "SUB", {"f32[]{1}", "f32[]{3}"}, {}, {"f32[]{-2}"}},
      {"takes rank 8", "MUL", {"i64[2,1,1,1,1,1,1,1]{1,2}", "i64[2]{3,4}"}, {}, {"i64[2,1,1,1,1,1,1,2]{3,4,6,8}"}},
      {"broadcasts 1 to 0", "ADD", {"f32[1,2]{1,2}", "f32[0,1]{}"}, {}, {"f32[0,2]{}"}},
      {"keeps symbols", "ADD", {"f32[n,1,c]", "f32[m,4]"}, {}, {"f32[n,m,4]"}},
      {"names both inputs", "ADD", {"f32[2,3]", "f32[4]"}, {}, {"f32"}, "of shape [2,3] and input 1"},
  });
}

TEST(Arithmetic, Cases) {
  const Attribute relu6 = {"fused_activation_function", "RELU6"};
  ExpectCases({
      {"wraps", "ADD", {"i32[1]{2147483647}", "i32[1]{1}"}, {}, {"i32[1]{-2147483648}"}},
      {"wraps", "MUL", {"u16[1]{65535}", "u16[1]{65535}"}, {}, {"u16[1]{1}"}},
      {"activates", "ADD", {"i32[3]{-5,2,9}", "i32[]{1}"}, {relu6}, {"i32[3]{0,3,6}"}},
      {"rescales", "ADD", {"i8(0.5,1)[2]{5,127}", "i8(2,0)[2]{3,127}"}, {}, {"i8(1,-3)[2]{5,127}"}},
      {"takes complex numbers", "MUL", {"c64[1]{1,2}", "c64[1]{3,4}"}, {}, {"c64[1]{-5,10}"}},
      {"propagates NaN", "MAXIMUM", {"f32[3]{nan,1,2}", "f32[3]{1,nan,3}"}, {}, {"f32[3]{nan,nan,3}"}},
      {"propagates NaN", "MINIMUM", {"f32[3]{nan,1,2}", "f32[3]{1,nan,3}"}, {}, {"f32[3]{nan,nan,2}"}},
      {"takes stored values alike", "MAXIMUM", {"u8(0.5,9)[2]{1,200}", "u8(0.5,9)[]{9}"}, {}, {"u8(0.5,9)[2]{9,200}"}},
      {"rescales others", "MAXIMUM", {"u8(0.5,0)[2]{2,20}", "u8(1,0)[]{3}"}, {}, {"u8(1,1)[2]{4,11}"}},
      {"is OR for bool", "STABLEHLO_ADD", {"bool[3]{0,1,2}", "bool[3]{0,1,0}"}, {}, {"bool[3]{0,1,1}"}},
      {"scales by channel", "PRELU", {"f32[2,2]{-1,-2,3,4}", "f32[2]{0.5,2}"}, {}, {"f32[2,2]{-0.5,-4,3,4}"}},
      {"sums all", "ADD_N", {"i32[2]{1,2}", "i32[2]{3,4}", "i32[2]{5,6}"}, {}, {"i32[2]{9,12}"}},
      {"does not broadcast", "ADD_N", {"f32[2]", "f32[1]"}, {}, {"f32"}, "expected 2 on axis 0"},
  });
}

TEST(Division, Cases) {
  const char* a = "i32[5]{7,-7,7,-7,-2147483648}";
  const char* b = "i32[5]{2,2,-2,-2,-1}";
  ExpectCases({
      {"truncates", "DIV", {a, b}, {}, {"i32[5]{3,-3,-3,3,-2147483648}"}},
      {"rounds down", "FLOOR_DIV", {a, b}, {}, {"i32[5]{3,-4,-4,3,-2147483648}"}},
      {"follows the divisor's sign", "FLOOR_MOD", {a, b}, {}, {"i32[5]{1,1,-1,-1,0}"}},
      {"follows the divisor's sign", "FLOOR_MOD", {"f32[2]{-5.5,5.5}", "f32[2]{2,-2}"}, {}, {"f32[2]{0.5,-0.5}"}},
      {"rejects an integer 0", "FLOOR_MOD", {a, "i32[]{0}"}, {}, {"i32"}, "by zero"},
      {"takes a float 0", "DIV", {"f32[1]{1}", "f32[1]{0}"}, {}, {"f32[1]{inf}"}},
      {"wraps", "POW", {"i32[3]{-3,0,2}", "i32[3]{3,0,2147483647}"}, {}, {"i32[3]{-27,1,0}"}},
      {"cubes", "POW", {"f32[2]{-2,0.5}", "f32[]{3}"}, {}, {"f32[2]{-8,0.125}"}},
      {"rejects a negative power", "POW", {a, b}, {}, {"i32"}, "negative power -2"},
  });
}

TEST(Comparisons, Cases) {
  ExpectCases({
      {"compares real values", "LESS", {"i8(0.5,0)[2]{5,6}", "i8(1,-1)[]{2}"}, {}, {"bool[2]{1,0}"}},
      {"is false for a NaN", "GREATER_EQUAL", {"f32[2]{nan,1}", "f32[]{1}"}, {}, {"bool[2]{0,1}"}},
      {"is true for a NaN", "NOT_EQUAL", {"f32[1]{nan}", "f32[1]{nan}"}, {}, {"bool[1]{1}"}},
      {"takes any byte", "EQUAL", {"bool[2]{2,0}", "bool[2]{1,1}"}, {}, {"bool[2]{1,0}"}},
  });
}

TEST(Bitwise, Cases) {
  ExpectCases({
      {"takes any byte", "LOGICAL_AND", {"bool[2]{2,0}", "bool[]{1}"}, {}, {"bool[2]{1,0}"}},
      {"clamps the distance", "RIGHT_SHIFT", {"i8[3]{-64,64,64}", "i8[3]{100,-1,2}"}, {}, {"i8[3]{-1,64,16}"}},
      {"shifts all out", "STABLEHLO_SHIFT_LEFT", {"i32[3]{1,1,-1}", "i32[3]{32,-1,4}"}, {}, {"i32[3]{0,0,-16}"}},
  });
}

TEST(Select, Cases) {
  const char* x = "i32[2,2]{1,2,3,4}";
  const char* y = "i32[2,2]{5,6,7,8}";
  ExpectCases({
      {"chooses rows", "SELECT", {"bool[2]{0,7}", x, y}, {}, {"i32[2,2]{5,6,3,4}"}},
      {"chooses columns", "SELECT_V2", {"bool[2]{0,7}", x, y}, {}, {"i32[2,2]{5,2,7,4}"}},
      {"takes a scalar condition", "SELECT", {"bool[]{1}", x, y}, {}, {x}},
      {"gives single values the stored rank", "SELECT", {"bool[1]{0}", "f32[]{1}", "f32[1]{2}"}, {}, {"f32[]{2}"}},
      {"does not broadcast", "SELECT", {"bool[2,1]", "f32[2,2]", "f32[2,2]"}, {}, {"f32"}, "expected 2 on axis 1"},
      {"broadcasts all three inputs",
       "SELECT_V2",
       {"bool[2,1]{1,0}", "i64[2]{1,2}", "i64[]{9}"},
       {},
       {"i64[2,2]{1,2,9,9}"}},
      {"requantizes", "SELECT_V2", {"bool[2]{1,0}", "i8(1,0)[]{4}", "i8(2,0)[]{4}"}, {}, {"i8(1,1)[2]{5,9}"}},
      {"names the incompatible inputs", "SELECT_V2", {"bool[1]", "f32[2]", "f32[3]"}, {}, {"f32"}, "[2] and input 2"},
  });
}

}  // namespace
}  // namespace tenon::testing
