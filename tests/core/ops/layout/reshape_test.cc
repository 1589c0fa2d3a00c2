#include "tests/core/ops/layout/symbolic_operands.h"
#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Reshape, Cases) {
  const char* op = "RESHAPE";
  ExpectCases({
      {"infers -1", op, {"i8[4]{1,2,3,4}", "i32[2]{-1,2}"}, {}, {"i8[2,2]{1,2,3,4}"}},
      {"reads new_shape", op, {"i8[2]{1,2}"}, {{"new_shape", Ints{2, 1}}}, {"i8[2,1]{1,2}"}},
      {"prefers the operand", op, {"i8[1]{1}", "i32[0]{}"}, {{"new_shape", Ints{1, 1}}}, {"i8[]{1}"}},
      {"reads an old [0] as a scalar", op, {"i8[1]{7}"}, {{"new_shape", Ints{0}}}, {"i8[]{7}"}},
      {"infers -1 as 0", op, {"f32[0,6]{}", "i32[2]{-1,3}"}, {}, {"f32[0,3]{}"}},
      {"infers -1 next to a zero extent", op, {"f32[0,2,3]{}", "i32[2]{0,-1}"}, {}, {"f32[0,6]{}"}},
      {"divides symbols", op, {"f32[n,4,6]", "i32[2]{-1,3}"}, {}, {"f32[8*n,3]"}},
      {"gives new symbols for an unknown target", op, {"f32[n,4]", "i32[2]"}, {}, {"f32[?,?]"}},
      {"flattens to any one-entry target", op, {"f32[n,4]", "i32[1]"}, {}, {"f32[4*n]"}},
      {"needs an exact fit",
       op,
       {"f32[5]", "i32[2]{-1,2}"},
       {},
       {"f32"},
       "5 elements, which do not fit the target [-1,2]"},
      {"allows one -1", op, {"f32[4]", "i32[2]{-1,-1}"}, {}, {"f32"}, "may hold one -1"},
      {"rejects an overflowing target", op, {"f32[4]", "i64[3]{4294967296,4294967296,-1}"}, {}, {"f32"}, "RESHAPE"},
  });
}

TEST(Reshape, InfersSymbolicTargets) {
  const Dim n = Dim::Symbol("n");
  const Dim m = Dim::Symbol("m");
  const Dim any = Dim::Symbol("any", {});
  EXPECT_EQ(FormatInferredShape("RESHAPE", {n, m, 6}, {{n, -1}}), "[n,6*m]");
  EXPECT_EQ(FormatInferredShape("RESHAPE", {n, m, 6}, {{n, m, -1, 2}}), "[n,m,3,2]");
  EXPECT_EQ(FormatInferredShape("RESHAPE", {n, 6}, {{any, 3}}), "[2*n,3]");
  EXPECT_EQ(FormatInferredShape("RESHAPE", {n, 6}, {{any, m}}), "[?,m]");
}

TEST(Squeeze, Cases) {
  const char* op = "SQUEEZE";
  ExpectCases({
      {"removes every 1", op, {"i8[1,2,1]{1,2}"}, {}, {"i8[2]{1,2}"}},
      {"removes listed axes", op, {"f32[n,m,1]"}, {{"squeeze_dims", Ints{-2}}}, {"f32[n,1]"}},
      {"has no rank while an extent may be 1", op, {"f32[n,1]"}, {}, {"f32[*]"}},
      {"removes only a 1", op, {"f32[2]"}, {{"squeeze_dims", Ints{0}}}, {"f32"}, "expected 1 on axis 0"},
  });
}

TEST(ExpandDims, Cases) {
  ExpectCases({
      {"counts from the end", "EXPAND_DIMS", {"i8[2]{1,2}", "i32[]{-1}"}, {}, {"i8[2,1]{1,2}"}},
      {"infers the rank without the axis", "EXPAND_DIMS", {"f32[2]", "i32[]"}, {}, {"f32[?,?]"}},
      {"checks the axis", "EXPAND_DIMS", {"f32[2]", "i32[]{2}"}, {}, {"f32"}, "axis 2 does not exist"},
      {"passes dense data on", "DENSIFY", {"f32[2]{1,0}"}, {}, {"f32[2]{1,0}"}},
  });
}

}  // namespace
}  // namespace tenon::testing
