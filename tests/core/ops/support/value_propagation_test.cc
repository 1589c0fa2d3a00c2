#include <gtest/gtest.h>

#include "core/ops/op.h"
#include "core/shape/symbols.h"
#include "tests/support/tensor_text.h"

namespace tenon::testing {
namespace {

struct Tracked {
  const char* tensor;
  Shape values;
};

// The values that the rule tracks for an int32 output, or else its shape.
std::string PropagateValues(const char* op, const std::vector<Tracked>& inputs, const Attributes& attributes = {}) {
  Graph graph;
  Node node = {.op = op, .attributes = attributes, .def = OpTable::Builtins().Find(op)};
  for (const Tracked& input : inputs) node.inputs.push_back(graph.AddTensor(ParseTensor(input.tensor)));
  node.outputs = {graph.AddTensor(ParseType("i32"))};
  std::vector<InputInfo> input_infos;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& tensor = graph.tensors[i];
    input_infos.push_back({.shape = *tensor.shape, .tracked = inputs[i].values.empty() ? nullptr : &inputs[i].values});
    if (tensor.is_constant()) input_infos.back().data = MakeView(tensor);
  }
  Symbols symbols;
  RuleResult result;
  const Status status = ApplyShapeRule(graph, node, input_infos, &symbols, result);
  if (!status.ok()) return status.error().message;
  const RuleResult::Output& output = result.outputs[0];
  return output.tracked ? ToString(*output.tracked) : "shape " + ToString(*output.shape);
}

TEST(ValuePropagation, PropagatesShapeArithmetic) {
  const Dim h = Dim::Symbol("h");
  const Dim w = Dim::Symbol("w");
  const Tracked size = {"i32[2]", {h, w}};
  const Tracked two = {"i32[]", {2}};
  EXPECT_EQ(PropagateValues("SHAPE", {{"f32[h,3]"}}), "[h,3]");
  EXPECT_EQ(PropagateValues("RANK", {{"f32[h,3]"}}), "[2]");
  EXPECT_EQ(PropagateValues("BROADCAST_ARGS", {size, {"i32[1]", {1}}}), "[h,w]");
  EXPECT_EQ(PropagateValues("ADD", {{"i32[2,1]", {h, w}}, {"i32[2]", {0, 1}}}), "[h,h+1,w,w+1]");
  EXPECT_EQ(PropagateValues("MUL", {two, size}), "[2*h,2*w]");
  EXPECT_EQ(PropagateValues("DIV", {size, two}), "[h//2,w//2]");
  EXPECT_EQ(PropagateValues("DIV", {{"i32[2]", {-7, 7}}, {"i32[2]", {2, -2}}}), "[-3,-3]");
  EXPECT_EQ(PropagateValues("FLOOR_MOD", {{"i32[]", {2 * h + 1}}, two}), "[1]");
  EXPECT_EQ(PropagateValues("ABS", {{"i32[]", {-h}}}), "[h]");
  EXPECT_EQ(PropagateValues("CAST", {{"i64[]", {h}}}), "[h]");
  EXPECT_EQ(PropagateValues("REDUCE_PROD", {size, {"i32[]{0}"}}), "[h*w]");
  EXPECT_EQ(PropagateValues("SUM", {{"i32[2,2]", {h, w, 1, 2}}, {"i32[]{0}"}}), "[h+1,w+2]");
  EXPECT_EQ(PropagateValues("RANGE", {{"i32[]", {h}}, {"i32[]", {h + 3}}, two}), "[h,h+2]");
  EXPECT_EQ(PropagateValues("RANGE", {{"i32[]", {0}}, {"i32[]", {h}}, {"i32[]", {1}}}), "shape [h]");
}

TEST(ValuePropagation, StopsOnOverflowDivisionByZeroOrActivation) {
  const Tracked big = {"i32[]", {1 << 30}};
  EXPECT_EQ(PropagateValues("ADD", {big, big}), "shape []");
  EXPECT_EQ(PropagateValues("CAST", {{"i64[]", {int64_t{1} << 32}}}), "shape []");
  EXPECT_EQ(PropagateValues("FLOOR_DIV", {big, {"i32[]", {0}}}), "shape []");
  EXPECT_EQ(PropagateValues("SUB", {big, big}, {{"fused_activation_function", "RELU6"}}), "shape []");
}

}  // namespace
}  // namespace tenon::testing
