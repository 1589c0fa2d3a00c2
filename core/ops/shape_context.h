// The inputs and results of a shape rule. The same rule runs at load, on expressions, and at resize, on numbers.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/errors.h"
#include "core/graph/graph.h"
#include "core/graph/tensor_view.h"

namespace tenon {

class Symbols;

// What is known of one input.
struct InputInfo {
  Shape shape;
  std::optional<TensorView> data;  // Always there at resize, for an operand that decides shapes.
  const Shape* tracked = nullptr;  // At load, a small integer tensor's values as expressions.
};

struct RuleResult {
  struct Output {
    std::optional<Shape> shape;
    std::optional<Shape> tracked;
  };

  std::vector<Output> outputs;
  std::vector<Resolved> resolved;
};

// Runs a bound node's rule, and checks that the shapes it gives are possible. `symbols` is null at resize.
Status ApplyShapeRule(const Graph& graph, const Node& node, std::span<const InputInfo> inputs, Symbols* symbols,
                      RuleResult& result);

class ShapeContext {
 public:
  const Node& node() const { return node_; }
  const Attributes& attributes() const { return node_.attributes; }
  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  int output_count() const;  // Not counting updated State, whose shapes are set for the rule.
  bool has_input(int input) const { return input < input_count() && node_.inputs[input] != kNoTensor; }
  const Tensor& input_tensor(int input) const { return graph_.tensors[node_.inputs[input]]; }
  const Tensor& output_tensor(int output) const { return graph_.tensors[node_.outputs[output]]; }
  const Shape& shape(int input) const { return inputs_[input].shape; }
  int rank(int input) const { return static_cast<int>(shape(input).size()); }
  // For messages: "input 1 'skip' of shape [batch,32,96]".
  std::string Describe(int input) const;

  // The values of an operand that decides shapes. If they are not yet known, Dims gives symbols for them. If it cannot,
  // or if Integers or Integer is called before the values are known, the returned error postpones the rule until
  // resize, and the output ranks are unknown until then. To avoid that, check `data` first.
  Result<Shape> Dims(int input);
  Result<Extents> Integers(int input);
  Result<int64_t> Integer(int input);
  // Null if the values are not yet known.
  const TensorView* data(int input) const { return inputs_[input].data ? &*inputs_[input].data : nullptr; }
  // Defers the rule until resize.
  Error Postpone();

  // A new symbol, for an extent that has no expression. Never needed at resize, when everything is a number.
  Dim Unknown(Interval range = kAnyExtent);
  Shape UnknownShape(int rank);

  // Checks fail once they are provably false, which at the latest is at resize.
  Status RequireRank(int input, int rank) const;
  Status RequireRankAtLeast(int input, int rank) const;
  Status RequireScalar(int input) const;  // Or any shape of one element.
  // Returns the actual extent if it is constant, otherwise `expected`. `reason` completes "expected 64 on axis 2, ...",
  // as "to match the filter" does.
  Result<Dim> RequireDim(int input, int axis, const Dim& expected, std::string_view reason) const;
  Result<Shape> RequireShape(int input, const Shape& expected, std::string_view reason) const;
  // Counts a negative axis from the end.
  static Result<int> Axis(int64_t axis, int rank);
  // An integer attribute from 1 to kMaxExtent, such as a stride.
  Result<int64_t> ReadPositiveAttribute(std::string_view name, int64_t default_value = 0) const;

  void SetOutput(int output, Shape shape) { result_.outputs[output].shape = std::move(shape); }
  // Records a resolved attribute, so that the kernel and plugins need not recompute it.
  void Resolve(const char* name, const Shape& values) { result_.resolved.push_back({name, ToExtents(values)}); }

  // Value propagation, for integer arithmetic. Inference handles data movement operators itself.
  const Shape* tracked(int input) const { return inputs_[input].tracked; }
  void SetTracked(int output, Shape values) { result_.outputs[output].tracked = std::move(values); }

 private:
  friend Status ApplyShapeRule(const Graph&, const Node&, std::span<const InputInfo>, Symbols*, RuleResult&);

  ShapeContext(const Graph& graph, const Node& node, std::span<const InputInfo> inputs, Symbols* symbols,
               RuleResult& result)
      : graph_(graph), node_(node), inputs_(inputs), symbols_(symbols), result_(result) {}

  Status Apply();
  Status CheckOutput(int output) const;

  const Graph& graph_;
  const Node& node_;
  std::span<const InputInfo> inputs_;
  Symbols* symbols_;
  RuleResult& result_;
  bool postponed_ = false;
};

// The rule of every operator whose one output is shaped like its first input.
Status InferSameShape(ShapeContext& op);

}  // namespace tenon
