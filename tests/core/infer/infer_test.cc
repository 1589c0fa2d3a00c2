#include <gtest/gtest.h>

#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

std::string FormatOutputShape(const Model& model, const ShapeOptions& options = {}, const NamedShapes& shapes = {}) {
  const TensorInfo output = ValueOrThrow(model.Inspect(options, shapes)).outputs[0];
  if (!output.shape) return "no rank";
  std::string text;
  for (const Dimension& dim : *output.shape) text += (text.empty() ? "" : ",") + dim.expression;
  return text;
}

TensorId AddDimensionLookup(TestGraph& g, TensorId tensor, const char* axis) {
  return g.Op("GATHER", {g.Op("SHAPE", {tensor}, {}, "i32"), g.Constant(std::string("i32[]{") + axis + "}")});
}

TEST(Infer, FoldsShapeArithmetic) {
  TestGraph g;
  const TensorId x = g.Input("f32[n,m,4]");
  const TensorId rows = g.Op("MUL", {AddDimensionLookup(g, x, "0"), AddDimensionLookup(g, x, "1")});
  const Model model = g.Build({g.Op("RESHAPE", {x, g.Op("PACK", {rows, g.Constant("i32[]{-1}")})})});

  EXPECT_EQ(FormatOutputShape(model), "in0[0]*in0[1],4");
  EXPECT_EQ(FormatOutputShape(model, {.declarations = {{"in0", "[b,2,4]"}}}), "2*b,4");
  EXPECT_EQ(FormatOutputShape(model, {}, {{"in0", {3, 5, 4}}}), "15,4");
  EXPECT_EQ(FormatPlan(Open(model)), "reference resizable RESHAPE");
}

TEST(Infer, EvaluatesNonSymbolicShapesAtResize) {
  TestGraph g;
  const TensorId x = g.Input("f32[n]");
  const TensorId scaled =
      g.Op("MUL", {g.Op("CAST", {g.Op("SHAPE", {x}, {}, "i32")}, {}, "f32"), g.Constant("f32[]{0.5}")});
  const Model model = g.Build({g.Op("SLICE", {x, g.Constant("i32[1]{0}"), g.Op("CAST", {scaled}, {}, "i32")})});

  EXPECT_EQ(FormatOutputShape(model, {}, {{"in0", {7}}}), "3");
  EXPECT_EQ(FormatPlan(Open(model)), "reference resizable SLICE");
}

TEST(Infer, MaterializesShapeUsedAsData) {
  TestGraph g;
  const TensorId x = g.Input("f32[n]");
  const TensorId shape = g.Op("SHAPE", {x}, {}, "i32");
  Session session = Open(g.Build({g.Op("MUL", {x, g.Op("CAST", {shape}, {}, "f32")}), shape, x, shape}));
  ValueOrThrow(RunWithInputs(session, {"f32[2]{1,2}"}));
  ExpectOutputs(session, {"f32[2]{2,4}", "i32[1]{2}", "f32[2]{1,2}", "i32[1]{2}"});
  ValueOrThrow(RunWithInputs(session, {"f32[3]{1,2,3}"}));
  ExpectOutputs(session, {"f32[3]{3,6,9}", "i32[1]{3}", "f32[3]{1,2,3}", "i32[1]{3}"});
}

TEST(Infer, IgnoresStoredOutputShape) {
  TestGraph g;
  EXPECT_EQ(
      FormatOutputShape(g.Build({g.Op("RESHAPE", {g.Input("f32[n,6]"), g.Constant("i32[2]{-1,3}")}, {}, "f32[1,3]")})),
      "2*in0[0],3");
}

TEST(Infer, DefersUnknownRankToResize) {
  TestGraph g;
  const Model model = g.Build({g.Op("NEG", {g.Op("RESHAPE", {g.Input("f32[4]"), g.Input("i32[n]")})})});
  EXPECT_EQ(FormatOutputShape(model), "no rank");
  Session session = Open(model, MakeTestOptions({"xnnpack"}));
  ValueOrThrow(RunWithInputs(session, {"f32[4]{1,2,3,4}", "i32[2]{2,2}"}));
  ExpectOutputs(session, {"f32[2,2]{-1,-2,-3,-4}"});
  ValueOrThrow(RunWithInputs(session, {"f32[4]{1,2,3,4}", "i32[3]{1,4,1}"}));
  ExpectOutputs(session, {"f32[1,4,1]{-1,-2,-3,-4}"});
}

TEST(Infer, AbbreviatesLongExpressions) {
  TestGraph g;
  const TensorId x = g.Input("f32[n]");
  TensorId size = g.Op("SHAPE", {x}, {}, "i32");
  for (int i = 0; i < 200; ++i)
    size = g.Op("MINIMUM", {g.Op("FLOOR_DIV", {g.Op("MUL", {size, size}), g.Constant("i32[]{3}")}), size});
  const Model model = g.Build({g.Op("FILL", {size, g.Constant("f32[]{0}")}, {}, "f32")});
  EXPECT_LE(FormatOutputShape(model).size(), Limits().expression_size);
  EXPECT_EQ(FormatOutputShape(model, {}, {{"in0", {5}}}), "5");
}

TEST(Declarations, NameAndBoundDimensions) {
  TestGraph g;
  const Model model = g.Build({g.Op("ADD", {g.Input("u8(1,0)[1,2]"), g.Input("u8(1,0)[1,2]")})});
  const ShapeOptions options = {.declarations = {{"in0", "u8[batch<=8,2]"}, {"in1", "[batch,2]"}}};
  EXPECT_TRUE(FailsWith(model.Inspect(options, {{"in0", {9, 2}}}), "axis 0 must be at most 8"));
  EXPECT_TRUE(FailsWith(model.Inspect(options, {{"in0", {2, 2}}, {"in1", {1, 2}}}), "They are declared equal"));
  EXPECT_TRUE(FailsWith(model.Inspect(options, {{"in0", {2}}}), "the rank must be 2"));
  EXPECT_TRUE(FailsWith(model.Inspect({.declarations = {{"in0", "f32[_,2]"}}}), "is uint8, not 'f32'"));
  EXPECT_TRUE(FailsWith(model.Inspect({.declarations = {{"image", "[_]"}}}), "The inputs are: 'in0', 'in1'"));
}

TEST(Bind, InlinesComposite) {
  TestGraph body;
  const TensorId argument = body.Input("f32[1]");
  TestGraph g;
  const auto decomposition = body.Finish({body.Op("NEG", {body.Op("SQUARE", {argument})}), argument});
  const Model model = g.Build(g.Ops("STABLEHLO_COMPOSITE", {g.Input("f32[n]")}, {}, {"f32", "f32"}, {decomposition}));
  Session session = Open(model);
  ValueOrThrow(RunWithInputs(session, {"f32[2]{2,3}"}));
  ExpectOutputs(session, {"f32[2]{-4,-9}", "f32[2]{2,3}"});
}

TEST(Bind, ReportsUnsupportedOperatorByName) {
  TestGraph g;
  const Model model = g.Build({g.Op("FlexErf", {g.Input("f32[3]")}, {}, "f32[3]")});
  EXPECT_EQ(FormatOutputShape(model), "3");
  EXPECT_TRUE(FailsWith(model.Compile(), "nothing can run FlexErf (node 0)"));
  EXPECT_TRUE(FailsWith(model.Compile(), "need TensorFlow itself"));
}

TEST(Bind, RunsRegisteredCustomOperator) {
  TestGraph g;
  const Model model = g.Build({g.Op("NEG", {g.Op("Twice", {g.Input("f32[n]")}, {}, "f32[1]")})});
  Options options = MakeTestOptions({"auto"});
  options.custom_operators = {{
      .name = "Twice",
      .infer = [](auto inputs, auto) { return CustomOperator::Shapes{{2 * inputs[0].shape[0]}}; },
      .run =
          [](auto inputs, auto outputs, auto) {
            std::ranges::copy(inputs[0].data, std::ranges::copy(inputs[0].data, outputs[0].data.begin()).out);
            return Status();
          },
  }};
  Session session = Open(model, options);
  ValueOrThrow(RunWithInputs(session, {"f32[2]{1,2}"}));
  ExpectOutputs(session, {"f32[4]{-1,-2,-1,-2}"});
}

}  // namespace
}  // namespace tenon::testing
