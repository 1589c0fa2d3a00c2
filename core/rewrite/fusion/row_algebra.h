// Expands the arithmetic that follows a tensor x into a polynomial, so that a matcher compares values instead of
// spellings. x is seen as a matrix of rows; reshapes are ignored.
#pragma once

#include <map>

#include "core/rewrite/fusion/operands.h"

namespace tenon::fusion {

// The exponents of a term.
struct Powers {
  int x = 0;
  int mean = 0;         // Of the row of x.
  int mean_square = 0;  // The mean of x * x over the row.
  int function = 0;     // The expression's one non-polynomial function; see RowAlgebra::function.

  auto operator<=>(const Powers&) const = default;
};

// One value, or one for each channel.
using Coefficient = boost::container::small_vector<double, 1>;
// No coefficient is zero.
using RowExpression = std::map<Powers, Coefficient>;

// The coefficient of a term: 0 if it is absent, and NaN if it differs by channel.
double GetScalarCoefficient(const RowExpression& expression, const Powers& powers);
bool HasOnlyTerms(const RowExpression& expression, std::initializer_list<Powers> terms);
// Equal up to the rounding of a float32 constant.
bool IsNearlyEqual(double actual, double expected, double tolerance = 1e-6);

// The arithmetic nodes before `id`, nearest first, up to a fixed number.
Members ListArithmeticAncestors(const GraphRewriter& rewriter, TensorId id);

class RowAlgebra {
 public:
  RowAlgebra(const GraphRewriter& rewriter, TensorId x, Dim row_size);

  // The result of `node`, before its fused activation. Returns nullopt if it depends on another tensor or operator.
  std::optional<RowExpression> Expand(const Node& node);

  // "RSQRT", "TANH", "LOGISTIC", or empty. SQRT is RSQRT with exponent -1.
  std::string_view function() const { return function_; }
  const RowExpression& argument() const { return argument_; }
  const Members& members() const { return members_; }

 private:
  std::optional<RowExpression> ExpandTensor(TensorId id);
  std::optional<RowExpression> ExpandOperand(const Node& node, size_t position);
  std::optional<RowExpression> ExpandBinary(const Node& node);
  std::optional<RowExpression> ExpandReduction(const Node& node);
  std::optional<RowExpression> RaiseToPower(const RowExpression& base, double exponent);
  std::optional<RowExpression> ApplyFunction(std::string_view name, const RowExpression& operand, int exponent);

  const GraphRewriter& rewriter_;
  TensorId x_;
  Dim count_;
  Dim row_size_;
  Dim row_count_;
  std::string_view function_;
  RowExpression argument_;
  Members members_;
  std::map<TensorId, RowExpression> expanded_;
};

}  // namespace tenon::fusion
