// Builds a model in memory and runs it, with tensors written as in tensor_text.h.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "tenon/tenon.h"

namespace tenon::testing {

using Ints = std::vector<int64_t>;

class TestGraph {
 public:
  // A dimension that is a name may vary: "f32[n,4]". Inputs are called in0, in1 and so on.
  TensorId Input(std::string_view text);
  TensorId Constant(std::string_view text);
  // Seeded values: floats within [-1, 1], integers over their type's range but for 32 and 64 bits, which stay small.
  TensorId RandomConstant(std::string_view text);
  // `type` is that of the result, as in "i8(0.5,0)". If empty, it is the first input's.
  TensorId Op(std::string op, std::vector<TensorId> inputs, Attributes attributes = {}, std::string_view type = {});
  std::vector<TensorId> Ops(std::string op, std::vector<TensorId> inputs, Attributes attributes,
                            std::initializer_list<std::string_view> types,
                            std::vector<std::shared_ptr<const Graph>> bodies = {});

  std::shared_ptr<const Graph> Finish(std::vector<TensorId> outputs) const;
  Model Build(std::vector<TensorId> outputs) const;

  Graph graph;
};

// Returns the value, or throws the error's message, which fails the test.
template <class T>
T ValueOrThrow(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return *std::move(result);
}
void ValueOrThrow(const Status& status);

// Passes if `outcome` is an error whose message contains `expected_text`.
template <class Outcome>
::testing::AssertionResult FailsWith(const Outcome& outcome, std::string_view expected_text) {
  if (outcome.ok()) return ::testing::AssertionFailure() << "expected an error, but the call succeeded";
  if (outcome.error().message.contains(expected_text)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "the error is: " << outcome.error().message;
}

Options MakeTestOptions(std::vector<std::string> accelerators);
Session Open(const Model& model, const Options& options = MakeTestOptions({"reference"}));

// Resizes to the inputs' shapes, fills them, and runs. An input without values gets those of RandomConstant.
Status RunWithInputs(Session& session, const std::vector<std::string>& inputs);
void ExpectOutputs(Session& session, std::initializer_list<std::string_view> expected);
// Expects equal shapes, floats within `relative_tolerance` of each output's largest magnitude, and integers within
// `integer_tolerance`.
void ExpectSameOutputs(Session& actual, Session& expected, double relative_tolerance = 1e-5, int integer_tolerance = 0);

// As in "xnnpack resizable CONV_2D ADD | reference static CUMSUM".
std::string FormatPlan(const Session& session);

}  // namespace tenon::testing
