#include "core/shape/polynomial.h"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace tenon {
namespace {

bool IsTextLess(const std::shared_ptr<const Atom>& a, const std::shared_ptr<const Atom>& b) {
  return a->text < b->text;
}

std::string FormatTerm(const Monomial& monomial, int64_t coefficient, bool is_first_term) {
  const int64_t magnitude = std::abs(coefficient);
  const bool is_bare_factor = magnitude == 1 && monomial.factors.size() == 1 && (coefficient > 0 || !is_first_term);
  std::string text = magnitude != 1 || monomial.factors.empty() ? std::to_string(magnitude) : "";
  for (const auto& factor : monomial.factors) {
    if (!text.empty()) text += '*';
    text += factor->kind == Atom::Kind::kFloorDiv && !is_bare_factor ? "(" + factor->text + ")" : factor->text;
  }
  if (coefficient < 0) return "-" + text;
  return is_first_term ? text : "+" + text;
}

Interval ComputeRange(const Terms& terms) {
  Interval sum = {0, 0};
  for (const auto& [monomial, coefficient] : terms) {
    Interval product = Dim(coefficient).range();
    for (const auto& factor : monomial.factors) product = product * factor->range;
    sum = sum + product;
  }
  return sum;
}

}  // namespace

Monomial Monomial::operator*(const Monomial& other) const {
  Monomial product;
  std::ranges::merge(factors, other.factors, std::back_inserter(product.factors), IsTextLess);
  return product;
}

std::optional<Monomial> Monomial::DividedBy(const Monomial& divisor) const {
  if (!std::ranges::includes(factors, divisor.factors, IsTextLess)) return std::nullopt;
  Monomial quotient;
  std::ranges::set_difference(factors, divisor.factors, std::back_inserter(quotient.factors), IsTextLess);
  return quotient;
}

bool Monomial::operator<(const Monomial& other) const {
  if (factors.size() != other.factors.size()) return factors.size() > other.factors.size();
  return std::ranges::lexicographical_compare(factors, other.factors, IsTextLess);
}

Terms GetTerms(const Dim& dim) {
  return dim.is_constant() ? Terms{{Monomial{}, dim.value()}} : dim.polynomial()->terms;
}

Dim FromTerms(Terms terms, Interval range) {
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  if (terms.empty()) return 0;
  if (std::ranges::any_of(terms, [](const auto& term) { return term.second == Dim::kUndefined; })) {
    return Dim::kUndefined;
  }
  if (terms.begin()->first.factors.empty()) return terms.begin()->second;

  range = Intersect(range, ComputeRange(terms));
  if (range.low == range.high && std::abs(range.low) <= kMaxExtent) return static_cast<int64_t>(range.low);
  std::string text;
  for (const auto& [monomial, coefficient] : terms) text += FormatTerm(monomial, coefficient, text.empty());
  return Dim(std::make_shared<const Polynomial>(Polynomial{std::move(terms), range, std::move(text)}));
}

Dim FromAtom(Atom atom) { return FromTerms({{Monomial{{std::make_shared<const Atom>(std::move(atom))}}, 1}}); }

const Atom* AsAtom(const Dim& dim, Atom::Kind kind) {
  if (dim.is_constant() || dim.polynomial()->terms.size() != 1) return nullptr;
  const auto& [monomial, coefficient] = *dim.polynomial()->terms.begin();
  const bool matches = coefficient == 1 && monomial.factors.size() == 1 && monomial.factors[0]->kind == kind;
  return matches ? monomial.factors[0].get() : nullptr;
}

Interval operator+(Interval a, Interval b) { return {a.low + b.low, a.high + b.high}; }

Interval operator*(Interval a, Interval b) {
  const auto multiply = [](double x, double y) { return x == 0 || y == 0 ? 0.0 : x * y; };  // Even by an infinity.
  const auto [low, high] =
      std::minmax({multiply(a.low, b.low), multiply(a.low, b.high), multiply(a.high, b.low), multiply(a.high, b.high)});
  return {low, high};
}

Interval Intersect(Interval a, Interval b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }

}  // namespace tenon
