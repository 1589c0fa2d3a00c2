#include "core/rewrite/fusion/row_algebra.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "core/infer/fold.h"
#include "core/rewrite/permutation_chain.h"
#include "core/rewrite/rules.h"

namespace tenon::fusion {
namespace {

constexpr size_t kMaxMemberCount = 40;

template <class Operation>
Coefficient CombineCoefficients(const Coefficient& a, const Coefficient& b, Operation operation) {
  Coefficient result(std::max(a.size(), b.size()));
  for (size_t i = 0; i < result.size(); ++i) result[i] = operation(a[a.size() > 1 ? i : 0], b[b.size() > 1 ? i : 0]);
  return result;
}

void AddTerm(RowExpression& sum, const Powers& powers, const Coefficient& coefficient) {
  const auto [term, is_new] = sum.try_emplace(powers, coefficient);
  if (!is_new) term->second = CombineCoefficients(term->second, coefficient, std::plus());
  if (std::ranges::all_of(term->second, [](double value) { return value == 0; })) sum.erase(term);
}

RowExpression MakeTerm(const Powers& powers, const Coefficient& coefficient) {
  RowExpression expression;
  AddTerm(expression, powers, coefficient);
  return expression;
}

std::optional<RowExpression> MultiplyExpressions(const RowExpression& left, const RowExpression& right) {
  constexpr size_t kMaxProductCount = 16;
  constexpr int kMaxExponent = 4;
  if (left.size() * right.size() > kMaxProductCount) return std::nullopt;
  RowExpression product;
  for (const auto& [a, a_coefficient] : left) {
    for (const auto& [b, b_coefficient] : right) {
      const Powers powers = {a.x + b.x, a.mean + b.mean, a.mean_square + b.mean_square, a.function + b.function};
      // A function that cancels, as in sqrt(v) / sqrt(v), would hide its singularities.
      if (std::max({powers.x, powers.mean, powers.mean_square, std::abs(powers.function)}) > kMaxExponent ||
          a.function * b.function < 0) {
        return std::nullopt;
      }
      AddTerm(product, powers, CombineCoefficients(a_coefficient, b_coefficient, std::multiplies()));
    }
  }
  return product;
}

RowExpression AddExpressions(RowExpression left, const RowExpression& right, double right_factor) {
  for (const auto& [powers, coefficient] : right)
    AddTerm(left, powers, CombineCoefficients(coefficient, {right_factor}, std::multiplies()));
  return left;
}

// Exporters clamp a variance at zero, because their formula for it may round to less.
std::optional<RowExpression> ClampVariance(std::optional<RowExpression> value) {
  if (!value || !HasOnlyTerms(*value, {{.mean = 2}, {.mean_square = 1}})) return std::nullopt;
  const double factor = GetScalarCoefficient(*value, {.mean_square = 1});
  return factor > 0 && IsNearlyEqual(GetScalarCoefficient(*value, {.mean = 2}), -factor) ? value : std::nullopt;
}

bool IsArithmetic(const GraphRewriter& rewriter, const Node& node) {
  static constexpr auto kOps =
      std::to_array<std::string_view>({"MUL",      "ADD",          "SUB",     "DIV",         "MEAN",
                                       "SUM",      "RSQRT",        "SQRT",    "SQUARE",      "SQUARED_DIFFERENCE",
                                       "POW",      "NEG",          "MAXIMUM", "RELU",        "TANH",
                                       "LOGISTIC", "BROADCAST_TO", "RESHAPE", "EXPAND_DIMS", "SQUEEZE"});
  return IsFloat32(rewriter, node.outputs[0]) && std::ranges::contains(kOps, node.op);
}

}  // namespace

double GetScalarCoefficient(const RowExpression& expression, const Powers& powers) {
  const auto term = expression.find(powers);
  if (term == expression.end()) return 0;
  return term->second.size() == 1 ? term->second[0] : std::numeric_limits<double>::quiet_NaN();
}

bool HasOnlyTerms(const RowExpression& expression, std::initializer_list<Powers> terms) {
  return std::ranges::all_of(expression, [&](const auto& term) { return std::ranges::contains(terms, term.first); });
}

bool IsNearlyEqual(double actual, double expected, double tolerance) {
  return std::abs(actual - expected) <= tolerance * std::abs(expected);
}

Members ListArithmeticAncestors(const GraphRewriter& rewriter, TensorId id) {
  constexpr size_t kMaxAncestorCount = 20;
  Members found;
  const auto visit = [&](TensorId tensor) {
    const Node* node = rewriter.FindProducer(tensor);
    if (node && IsArithmetic(rewriter, *node) && !std::ranges::contains(found, node)) found.push_back(node);
  };
  visit(id);
  for (size_t next = 0; next < found.size() && found.size() < kMaxAncestorCount; ++next) {
    for (const TensorId input : found[next]->inputs) visit(input);
  }
  return found;
}

RowAlgebra::RowAlgebra(const GraphRewriter& rewriter, TensorId x, Dim row_size)
    : rewriter_(rewriter),
      x_(SkipReshapes(rewriter, x)),
      count_(ElementCount(rewriter.shape(x))),
      row_size_(std::move(row_size)),
      row_count_(FloorDiv(count_, row_size_)) {}

std::optional<RowExpression> RowAlgebra::Expand(const Node& node) {
  if (members_.size() >= kMaxMemberCount || !IsArithmetic(rewriter_, node)) return std::nullopt;
  members_.push_back(&node);
  const std::string_view op = node.op;
  if (IsReshape(rewriter_.graph(), node)) return ExpandTensor(node.inputs[0]);
  if (op == "MEAN" || op == "SUM") return ExpandReduction(node);
  if (op == "BROADCAST_TO") return ExpandOperand(node, 0);
  if (node.inputs.size() == 2) return ExpandBinary(node);
  const std::optional<RowExpression> operand = ExpandTensor(node.inputs[0]);
  if (!operand) return std::nullopt;
  if (op == "NEG") return AddExpressions({}, *operand, -1);
  if (op == "RELU") return ClampVariance(operand);
  if (op == "SQUARE") return RaiseToPower(*operand, 2);
  if (op == "SQRT" || op == "RSQRT") return RaiseToPower(*operand, op == "SQRT" ? 0.5 : -0.5);
  if (op == "TANH" || op == "LOGISTIC") return ApplyFunction(op == "TANH" ? "TANH" : "LOGISTIC", *operand, 1);
  return std::nullopt;
}

// The tensor has one element for each element of x, or one for each row.
std::optional<RowExpression> RowAlgebra::ExpandTensor(TensorId id) {
  if (SkipReshapes(rewriter_, id) == x_) return MakeTerm({.x = 1}, {1.0});
  if (const auto known = expanded_.find(id); known != expanded_.end()) return known->second;
  const Node* node = rewriter_.FindProducer(id);
  std::optional<RowExpression> value = node ? Expand(*node) : std::nullopt;
  if (value && rules::HasActivation(*node)) {
    value = node->attributes.Text("fused_activation_function") == "RELU" ? ClampVariance(value) : std::nullopt;
  }
  if (value) expanded_[id] = *value;
  return value;
}

std::optional<RowExpression> RowAlgebra::ExpandOperand(const Node& node, size_t position) {
  const TensorId id = node.inputs[position];
  const Shape& result = rewriter_.shape(node.outputs[0]);
  const Dim result_count = ElementCount(result);
  if (!IsFloat32(rewriter_, id) || (result_count != count_ && result_count != row_count_)) return std::nullopt;
  if (const std::optional<float> value = GetUniformValue(rewriter_, id))
    return std::isfinite(*value) ? std::optional(MakeTerm({}, {*value})) : std::nullopt;
  const Tensor& operand = rewriter_.tensor(id);
  if (!operand.is_constant() && HaveSameCount(rewriter_, id, node.outputs[0])) return ExpandTensor(id);
  const std::optional<IndexMap> map = MakeBroadcastMap(rewriter_.shape(id), result);
  const int row_stride = operand.is_constant() ? 0 : 1;
  const IndexMap expected = {{row_count_, row_stride}, {row_size_, 1 - row_stride}};
  if (!map || Coalesce(*map) != Coalesce(expected)) return std::nullopt;
  if (!operand.is_constant()) return ExpandTensor(id);
  const std::span<const float> values = GetConstantView(operand).As<float>();
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return std::nullopt;
  return MakeTerm({}, Coefficient(values.begin(), values.end()));
}

std::optional<RowExpression> RowAlgebra::ExpandBinary(const Node& node) {
  const std::string_view op = node.op;
  const std::optional<RowExpression> left = ExpandOperand(node, 0);
  const std::optional<RowExpression> right = left ? ExpandOperand(node, 1) : std::nullopt;
  if (!right) return std::nullopt;
  if (op == "ADD" || op == "SUB") return AddExpressions(*left, *right, op == "ADD" ? 1 : -1);
  if (op == "MUL") return MultiplyExpressions(*left, *right);
  if (op == "SQUARED_DIFFERENCE") return RaiseToPower(AddExpressions(*left, *right, -1), 2);
  if (op == "POW" && HasOnlyTerms(*right, {{}})) return RaiseToPower(*left, GetScalarCoefficient(*right, {}));
  if (op == "MAXIMUM" && (left->empty() || right->empty())) return ClampVariance(left->empty() ? right : left);
  const std::optional<RowExpression> reciprocal = op == "DIV" ? RaiseToPower(*right, -1) : std::nullopt;
  return reciprocal ? MultiplyExpressions(*left, *reciprocal) : std::nullopt;
}

std::optional<RowExpression> RowAlgebra::ExpandReduction(const Node& node) {
  if (row_size_ == 1 || GetReducedRowSize(rewriter_, node) != row_size_ ||
      ElementCount(rewriter_.shape(node.inputs[0])) != count_ || (node.op == "SUM" && !row_size_.is_constant())) {
    return std::nullopt;
  }
  const std::optional<RowExpression> operand = ExpandTensor(node.inputs[0]);
  if (!operand) return std::nullopt;
  RowExpression mean;
  for (const auto& [powers, coefficient] : *operand) {
    if (powers.x > 2 || powers.function != 0 || coefficient.size() != 1) return std::nullopt;
    AddTerm(mean, {.mean = powers.mean + powers.x % 2, .mean_square = powers.mean_square + powers.x / 2}, coefficient);
  }
  return node.op == "SUM" ? AddExpressions({}, mean, static_cast<double>(row_size_.value())) : mean;
}

std::optional<RowExpression> RowAlgebra::RaiseToPower(const RowExpression& base, double exponent) {
  if (std::abs(exponent) == 0.5) return ApplyFunction("RSQRT", base, exponent < 0 ? 1 : -1);
  if (exponent == 2 || exponent == 3) {
    const std::optional<RowExpression> square = MultiplyExpressions(base, base);
    return square && exponent == 3 ? MultiplyExpressions(*square, base) : square;
  }
  if (exponent != -1 || base.size() != 1) return std::nullopt;
  const auto& [powers, coefficient] = *base.begin();
  if (powers != Powers{.function = powers.function} || std::ranges::contains(coefficient, 0.0)) return std::nullopt;
  return MakeTerm({.function = -powers.function}, CombineCoefficients({1.0}, coefficient, std::divides()));
}

std::optional<RowExpression> RowAlgebra::ApplyFunction(std::string_view name, const RowExpression& operand,
                                                       int exponent) {
  if (!function_.empty() && (function_ != name || argument_ != operand)) return std::nullopt;
  function_ = name;
  argument_ = operand;
  return MakeTerm({.function = exponent}, {1.0});
}

}  // namespace tenon::fusion
