#include "core/ops/shape_context.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/ops/op_def.h"
#include "core/shape/bounds.h"
#include "core/shape/symbols.h"

namespace tenon {

Status ApplyShapeRule(const Graph& graph, const Node& node, std::span<const InputInfo> inputs, Symbols* symbols,
                      RuleResult& result) {
  result.outputs.assign(node.outputs.size(), {});
  result.resolved.clear();
  const Status status = ShapeContext(graph, node, inputs, symbols, result).Apply();
  return status.ok() ? status : AddErrorContext(Describe(node), status.error());
}

Status ShapeContext::Apply() {
  const Status status = node_.def->infer(*this);
  if (postponed_ && symbols_) {
    result_.outputs.assign(node_.outputs.size(), {});
    result_.resolved.clear();
    return {};
  }
  TENON_TRY(status);
  const Extents states = GetStateInputs(node_);
  for (int i = 0; i < std::ssize(states); ++i) SetOutput(output_count() + i, shape(static_cast<int>(states[i])));
  for (int output = 0; output < std::ssize(node_.outputs); ++output) TENON_TRY(CheckOutput(output));
  return {};
}

Status ShapeContext::CheckOutput(int output) const {
  const std::optional<Shape>& shape = result_.outputs[output].shape;
  if (!shape) return MakeInvalidModelError("the node has {} outputs, but its options imply {}", output_count(), output);
  if (shape->size() > kMaxRank) {
    return MakeError(ErrorCode::kLimitExceeded, "output {} would have rank {}; the maximum is {}", output,
                     shape->size(), kMaxRank);
  }
  const auto describe_output = [&] {
    std::vector<std::string> inputs;
    for (int i = 0; i < input_count() && inputs.size() < 4; ++i) {
      if (has_input(i)) inputs.push_back(Describe(i));
    }
    return fmt::format("output {} would have shape {} for {}", output, ToString(*shape), Join(inputs));
  };
  if (std::ranges::any_of(*shape, [](const Dim& dim) { return ProvablyLess(dim, 0); })) {
    return MakeInvalidInputError("{}. An extent cannot be negative: an input may be too small.", describe_output());
  }
  if (IsTooLarge(*shape)) {
    return MakeError(ErrorCode::kLimitExceeded, "{}. That is too large, or results from a division by zero.",
                     describe_output());
  }
  if (!FitsQuantization(*shape, output_tensor(output).quantization.get())) {
    return MakeInvalidInputError("{}, which does not match the output's number of quantization scales",
                                 describe_output());
  }
  return {};
}

int ShapeContext::output_count() const { return static_cast<int>(node_.outputs.size() - GetStateInputs(node_).size()); }

std::string ShapeContext::Describe(int input) const {
  return fmt::format("input {} {} of shape {}", input, QuoteName(input_tensor(input).name), ToString(shape(input)));
}

Result<Shape> ShapeContext::Dims(int input) {
  if (tracked(input)) return *tracked(input);
  TENON_ASSIGN(const Extents values, Integers(input));
  return ToShape(values);
}

Result<Extents> ShapeContext::Integers(int input) {
  const TensorView* known = data(input);
  if (!known) return Postpone();
  Extents values(known->count());
  for (size_t i = 0; i < values.size(); ++i) {
    // INT64_MIN, which slices use as an unbounded start, would otherwise equal Dim::kUndefined.
    values[i] = std::max(GetIntegerAt(*known, static_cast<int64_t>(i)), Dim::kUndefined + 1);
  }
  return values;
}

Result<int64_t> ShapeContext::Integer(int input) {
  TENON_TRY(RequireScalar(input));
  TENON_ASSIGN(const Extents values, Integers(input));
  return values[0];
}

Error ShapeContext::Postpone() {
  postponed_ = true;
  return MakeError(ErrorCode::kInternal, "the shape rule requires an operand value that is not known");
}

Dim ShapeContext::Unknown(Interval range) {
  return symbols_ ? symbols_->CreateFresh(tenon::Describe(node_), range) : Dim::kUndefined;
}

Shape ShapeContext::UnknownShape(int rank) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) shape.push_back(Unknown());
  return shape;
}

Status ShapeContext::RequireRank(int input, int rank) const {
  if (this->rank(input) == rank) return {};
  return MakeInvalidInputError("{} has rank {}, but must have rank {}", Describe(input), this->rank(input), rank);
}

Status ShapeContext::RequireRankAtLeast(int input, int rank) const {
  if (this->rank(input) >= rank) return {};
  return MakeInvalidInputError("{} has rank {}, but must have rank {} or more", Describe(input), this->rank(input),
                               rank);
}

Status ShapeContext::RequireScalar(int input) const {
  if (!ProvablyDifferent(ElementCount(shape(input)), 1)) return {};
  return MakeInvalidInputError("{} must hold exactly one value", Describe(input));
}

Result<Dim> ShapeContext::RequireDim(int input, int axis, const Dim& expected, std::string_view reason) const {
  const Dim& actual = shape(input)[axis];
  if (expected.is_undefined() || ProvablyDifferent(actual, expected)) {
    return MakeInvalidInputError("{}: expected {} on axis {}, {}, but found {}", Describe(input), expected.ToString(),
                                 axis, reason, actual.ToString());
  }
  return actual.is_constant() ? actual : expected;
}

Result<Shape> ShapeContext::RequireShape(int input, const Shape& expected, std::string_view reason) const {
  if (shape(input).size() != expected.size()) {
    return MakeInvalidInputError("{}: expected shape {}, {}", Describe(input), ToString(expected), reason);
  }
  Shape merged(expected.size());
  for (int axis = 0; axis < rank(input); ++axis) {
    TENON_ASSIGN(merged[axis], RequireDim(input, axis, expected[axis], reason));
  }
  return merged;
}

Result<int> ShapeContext::Axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    return MakeInvalidInputError("axis {} does not exist in a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Result<int64_t> ShapeContext::ReadPositiveAttribute(std::string_view name, int64_t default_value) const {
  const int64_t value = attributes().Int(name, default_value);
  if (value < 1 || value > kMaxExtent)
    return MakeInvalidModelError("option {} is {}, but must be positive", name, value);
  return value;
}

Status InferSameShape(ShapeContext& op) {
  op.SetOutput(0, op.shape(0));
  return {};
}

}  // namespace tenon
