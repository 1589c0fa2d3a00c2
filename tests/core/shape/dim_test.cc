#include "core/shape/dim.h"

#include <gtest/gtest.h>

#include <random>

#include "core/shape/declaration.h"
#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

TEST(Dim, KeepsNormalForm) {
  const Dim h = Dim::Symbol("h");
  const Dim w = Dim::Symbol("w");
  const Dim small = Dim::Symbol("b", {1, 8});
  const std::pair<Dim, const char*> cases[] = {
      {h + w - h, "w"},
      {(h + 1) * (h - 1), "h*h-1"},
      {CeilDiv(CeilDiv(CeilDiv(h, 2), 2), 2), "(h+7)//8"},
      {FloorDiv(h * w * 64, w * 16), "4*h"},
      {FloorDiv(4 * h + 6, 2), "2*h+3"},
      {2 * FloorDiv(h, 2), "2*(h//2)"},
      {FloorMod(6 * h + 1, 3), "1"},
      {Min(Min(h, 512), h), "min(h,512)"},
      {Min(small, 9), "b"},
      {Max(h, 0), "h"},
      {Broadcast(Broadcast(h, w), h), "broadcast(w,h)"},
      {Broadcast(h, 4), "4"},
      {Dim(INT64_MAX) + 1, "undefined"},
      {FloorDiv(Dim(INT64_MAX) * 2, 2), "undefined"},
      {FloorDiv(h, 0), "undefined"},
  };
  for (const auto& [dim, text] : cases) EXPECT_EQ(dim.ToString(), text);
  EXPECT_NE(h, w);
  EXPECT_FALSE(ProvablyDifferent(h, w));
  EXPECT_TRUE(ProvablyLess(h, h + 1));
}

TEST(Dim, SimplifiesWithoutChangingValues) {
  std::mt19937 random(1);
  const auto random_below = [&](size_t limit) { return static_cast<int64_t>(random() % limit); };
  using Operation = Dim (*)(const Dim&, const Dim&);
  const Operation operations[] = {operator+, operator-, operator*, FloorDiv, CeilDiv, FloorMod, Min, Max};
  for (int iteration = 0; iteration < 2000; ++iteration) {
    const int64_t x = random_below(40);
    const int64_t y = random_below(40);
    std::vector<std::pair<Dim, Dim>> pool = {{Dim::Symbol("x"), x}, {Dim::Symbol("y"), y}};
    for (int step = 0; step < 6; ++step) {
      const int64_t number = random_below(14) - 4;
      const auto a = pool[random_below(pool.size())];
      const auto b = random_below(3) == 0 ? pool[random_below(pool.size())] : std::pair<Dim, Dim>(number, number);
      const Operation apply = operations[random_below(std::size(operations))];
      const Dim expected = apply(a.second, b.second);
      if (expected.is_undefined()) continue;
      const Dim symbolic = apply(a.first, b.first);
      const Dim actual = symbolic.Substitute([&](const std::string& name) { return name == "x" ? x : y; });
      ASSERT_EQ(actual.ToString(), expected.ToString()) << symbolic.ToString() << " at " << x << ", " << y;
      ASSERT_GE(expected.range().low, symbolic.range().low) << symbolic.ToString();
      ASSERT_LE(expected.range().low, symbolic.range().high) << symbolic.ToString();
      pool.emplace_back(symbolic, expected);
    }
  }
}

TEST(Declaration, ParsesAllAcceptedSyntaxes) {
  const Declaration read = ValueOrThrow(ParseDeclaration(" u8[ batch <= 8, _, 256 , -1 ]\r\n"));
  EXPECT_EQ(read.type, "u8");
  ASSERT_EQ(read.axes.size(), 4);
  EXPECT_EQ(read.axes[0].name, "batch");
  EXPECT_EQ(read.axes[0].max_size, 8);
  EXPECT_FALSE(read.axes[1].size || read.axes[3].size);
  EXPECT_EQ(read.axes[2].size, 256);
  for (const char* text : {"1x3x2", "1,3,2", "[1, 3, 2]", "(1,3,2,)"})
    EXPECT_EQ(ToString(ValueOrThrow(ParseExtents(text))), "[1,3,2]");

  EXPECT_TRUE(FailsWith(ParseDeclaration("1x2"), "Write it as [_,256,256,3]"));
  EXPECT_TRUE(FailsWith(ParseDeclaration("[h+1]"), "'h+1' is not a size"));
  EXPECT_TRUE(FailsWith(ParseExtents("1x-2"), "'-2' is not a size"));
  EXPECT_TRUE(FailsWith(ParseExtents("99999999999999999999"), "is not a size"));
  EXPECT_TRUE(FailsWith(ParseExtents("1x1x1x1x1x1x1x1x1"), "the maximum is 8"));
}

}  // namespace
}  // namespace tenon::testing
