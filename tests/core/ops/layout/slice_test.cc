#include "tests/core/ops/layout/symbolic_operands.h"
#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Slice, Cases) {
  const char* op = "SLICE";
  ExpectCases({
      {"takes the rest for -1", op, {"i8[2,3]{1,2,3,4,5,6}", "i32[2]{1,1}", "i32[2]{1,-1}"}, {}, {"i8[1,2]{5,6}"}},
      {"may start at the end", op, {"i8[1]{1}", "i64[1]{1}", "i64[1]{0}"}, {}, {"i8[0]{}"}},
      {"repacks int4", op, {"i4(1,0)[3]{1,-2,3}", "i32[1]{1}", "i32[1]{2}"}, {}, {"i4(1,0)[2]{-2,3}"}},
      {"keeps symbols", op, {"f32[n,m]", "i32[2]{1,0}", "i32[2]{-1,2}"}, {}, {"f32[n-1,2]"}},
      {"infers sizes without begin", op, {"f32[n]", "i32[1]", "i32[1]{3}"}, {}, {"f32[3]"}},
      {"must fit", op, {"f32[3]", "i32[1]{2}", "i32[1]{2}"}, {}, {"f32"}, "size 2 from index 2 does not fit on axis 0"},
  });
}

TEST(StridedSlice, Values) {
  const char* op = "STRIDED_SLICE";
  const char* row = "i8[5]{0,1,2,3,4}";
  const char* grid = "i8[2,3]{1,2,3,4,5,6}";
  const char* one = "i32[1]{1}";
  const char* zero = "i32[1]{0}";
  ExpectCases({
      {"steps", op, {row, one, "i32[1]{99}", "i32[1]{2}"}, {}, {"i8[2]{1,3}"}},
      {"takes a negative stride", op, {row, "i32[1]{-1}", zero, "i32[1]{-2}"}, {{"end_mask", 1}}, {"i8[3]{4,2,0}"}},
      {"may be empty", op, {row, "i32[1]{3}", one, one}, {}, {"i8[0]{}"}},
      {"takes extreme bounds", op, {row, "i64[1]{9e18}", "i64[1]{-9e18}", "i64[1]{-9e18}"}, {}, {"i8[1]{4}"}},
      {"shrinks", op, {grid, "i32[1]{-1}", zero, one}, {{"shrink_axis_mask", 1}}, {"i8[3]{4,5,6}"}},
      {"expands an ellipsis",
       op,
       {grid, "i32[2]{0,1}", "i32[2]{0,2}", "i32[2]{1,1}"},
       {{"ellipsis_mask", 1}},
       {"i8[2,1]{2,5}"}},
      {"reads end as a length", op, {row, "i32[1]{2}", "i32[1]{2}", one}, {{"offset", 1}}, {"i8[2]{2,3}"}},
      {"needs the length to fit", op, {row, "i32[1]{4}", "i32[1]{2}", one}, {{"offset", 1}}, {"i8"}, "does not fit"},
      {"checks a shrunk index",
       op,
       {row, "i32[1]{5}", zero, one},
       {{"shrink_axis_mask", 1}},
       {"i8"},
       "index 5 does not exist"},
      {"rejects a stride of 0", op, {row, zero, one, zero}, {}, {"i8"}, "stride on axis 0 is 0"},
      {"counts its bounds", op, {"i8[]{1}", zero, one, one}, {}, {"i8"}, "too few axes"},
  });
}

TEST(StridedSlice, InfersShapeWithRuntimeBounds) {
  const char* op = "STRIDED_SLICE";
  const char* ones = "i32[3]{1,1,1}";
  ExpectCases({
      {"infers only the rank", op, {"f32[n,3,3]", "i32[3]", "i32[3]", ones}, {}, {"f32[?,?,?]"}},
      {"keeps axes past short bounds", op, {"f32[n,3,3]", "i32[2]", "i32[2]", "i32[2]{1,1}"}, {}, {"f32[?,?,3]"}},
      {"infers a new axis", op, {"f32[n,3,3]", "i32[3]", "i32[3]", ones}, {{"new_axis_mask", 1}}, {"f32[1,?,?,3]"}},
      {"keeps masked axes",
       op,
       {"f32[n,3,3]", "i32[3]", "i32[3]", ones},
       {{"begin_mask", 3}, {"end_mask", 1}},
       {"f32[n,?,?]"}},
      {"infers a length", op, {"f32[n]", "i32[1]", "i32[1]{4}", "i32[1]{1}"}, {{"offset", 1}}, {"f32[4]"}},
  });
}

TEST(StridedSlice, InfersSymbolicBounds) {
  const Dim n = Dim::Symbol("n");
  const Dim m = Dim::Symbol("m");
  const auto count = [](const Dim& extent, const Dim& begin, const Dim& end, const Dim& step) {
    return FormatInferredShape("STRIDED_SLICE", {extent}, {{begin}, {end}, {step}});
  };
  EXPECT_EQ(count(n, 0, n, 1), "[n]");
  EXPECT_EQ(count(n, 0, 3, 1), "[min(n,3)]");
  EXPECT_EQ(count(n, -3, INT32_MAX, 1), "[min(n,3)]");
  EXPECT_EQ(count(n, 0, n - 1, 1), "[max(n-1,0)]");
  EXPECT_EQ(count(n, -1, INT32_MIN, -1), "[n]");
  EXPECT_EQ(count(n + m, n, n + m, 1), "[m]");
  EXPECT_EQ(count(2 * n, 0, INT32_MAX, 2), "[n]");
  EXPECT_EQ(count(n, 0, n - 5, 1), "[?]");
}

TEST(StridedSlice, SymbolicShapeMatchesConcreteShapes) {
  const auto count = [](const Dim& n, int begin, int end, int step) {
    // Seven numbers, then the same with n added.
    const auto bound = [&](int choice) { return choice % 7 - 3 + choice / 7 * n; };
    return InferOutputShape("STRIDED_SLICE", {n}, {{bound(begin)}, {bound(end)}, {step}})[0];
  };
  for (const int step : {-2, -1, 1, 3}) {
    for (int choices = 0; choices < 14 * 14; ++choices) {
      const Dim general = count(Dim::Symbol("n"), choices / 14, choices % 14, step);
      for (int n = 0; n < 8; ++n) {
        const Dim predicted = general.Substitute(
            [&](const std::string& name) { return name == "n" ? std::optional<Dim>(n) : std::nullopt; });
        ASSERT_FALSE(ProvablyDifferent(predicted, count(n, choices / 14, choices % 14, step)))
            << general.ToString() << " is wrong for n = " << n;
      }
    }
  }
}

}  // namespace
}  // namespace tenon::testing
