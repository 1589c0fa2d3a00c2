// One row of an operator's test table. Tensors are written as in tensor_text.h; "" is an omitted operand.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <memory>

#include "core/graph/graph.h"

namespace tenon::testing {

using Ints = std::vector<int64_t>;

// If every input has values, the kernel runs and the outputs' values are compared. The rule is then also run with a
// symbol for every extent, and with shape operands unknown, and its shapes must agree with the concrete ones.
// Otherwise only the rule runs, and the outputs' shapes are compared as text: "f32[2*n,4]", or "f32[*]" for no rank.
// "?" matches any new symbol.
struct OpCase {
  const char* name;
  const char* op;
  std::initializer_list<const char*> inputs;
  std::initializer_list<Attribute> attributes;
  std::initializer_list<const char*> outputs;  // Updated State comes last.
  const char* error = nullptr;                 // Part of the expected message; the outputs then only give types.
  // Modifies the single-node graph in ways that the other fields cannot express, such as adding a reducer's body.
  void (*adjust)(Graph& graph) = nullptr;
};

void ExpectCases(std::initializer_list<OpCase> cases);

}  // namespace tenon::testing
