// For shape rules whose operands hold expressions, which an OpCase cannot write.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "core/ops/op.h"
#include "core/shape/symbols.h"

namespace tenon::testing {

// The shape of the first output. Input 0 is the data, and the rest are vectors.
inline Shape InferOutputShape(const char* op, const Shape& input, const std::vector<Shape>& sizes) {
  Graph graph;
  Node node = {.op = op, .def = OpTable::Builtins().Find(op)};
  node.inputs = {graph.AddTensor({})};
  node.outputs = {graph.AddTensor({})};
  std::vector<InputInfo> input_infos = {{.shape = input}};
  for (const Shape& values : sizes) {
    node.inputs.push_back(graph.AddTensor({.type = DataType::kInt32}));
    input_infos.push_back({.shape = {std::ssize(values)}, .tracked = &values});
  }
  Symbols symbols;
  RuleResult result;
  EXPECT_TRUE(ApplyShapeRule(graph, node, input_infos, &symbols, result).ok());
  return result.outputs[0].shape.value_or(Shape());
}

// The same as text, with "?" for any new symbol.
inline std::string FormatInferredShape(const char* op, const Shape& input, const std::vector<Shape>& sizes) {
  std::string text;
  for (const char c : ToString(InferOutputShape(op, input, sizes))) {
    if (!text.ends_with('?') || std::isdigit(c) == 0) text += c;
  }
  return text;
}

}  // namespace tenon::testing
