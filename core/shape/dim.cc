#include "core/shape/dim.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "core/base/text.h"
#include "core/shape/polynomial.h"

namespace tenon {
namespace {

using Kind = Atom::Kind;

int64_t FloorDivide(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

std::string Parenthesize(const Dim& dim) {
  return dim.is_constant() || AsAtom(dim, Kind::kSymbol) ? dim.ToString() : "(" + dim.ToString() + ")";
}

// Wraps a sum in an atom, so that multiplication does not expand its terms.
Dim MakeGroupAtom(const Dim& dim) { return FromAtom({Kind::kGroup, {dim}, dim.range(), Parenthesize(dim)}); }

Dim MakeQuotientAtom(const Dim& a, const Dim& b) {
  const Interval dividend = a.range();
  Interval range;
  if (b.is_constant()) {
    range = {std::floor(dividend.low / b.range().low), std::floor(dividend.high / b.range().low)};
  } else if (dividend.low >= 0 && b.range().low >= 0) {
    range = {0, dividend.high};
  }
  return FromAtom({Kind::kFloorDiv, {a, b}, range, Parenthesize(a) + "//" + Parenthesize(b)});
}

Dim DivideByPositive(const Dim& a, int64_t divisor) {
  // Multiples of `divisor` are divided exactly; the other terms stay inside the floor division.
  Terms quotient_terms;
  Terms remainder_terms;
  int64_t common = divisor;
  for (const auto& [monomial, coefficient] : a.polynomial()->terms) {
    if (monomial.factors.empty()) {
      quotient_terms[monomial] = FloorDivide(coefficient, divisor);
      remainder_terms[monomial] = (coefficient % divisor + (coefficient % divisor < 0 ? divisor : 0));
    } else if (coefficient % divisor == 0) {
      quotient_terms[monomial] = coefficient / divisor;
    } else {
      remainder_terms[monomial] = coefficient;
      common = std::gcd(common, coefficient);
    }
  }
  const int64_t offset = remainder_terms[{}] / common;
  remainder_terms.erase(Monomial{});
  if (remainder_terms.empty()) return FromTerms(quotient_terms);
  for (auto& term : remainder_terms) term.second /= common;
  const Dim dividend = FromTerms(remainder_terms);
  divisor /= common;
  // Strided layers produce nested quotients, which simplify to one: (x//m + c)//n is (x + c*m)//(m*n).
  if (const Atom* inner = AsAtom(dividend, Kind::kFloorDiv); inner && inner->operands[1].is_constant()) {
    return FromTerms(quotient_terms) +
           FloorDiv(inner->operands[0] + offset * inner->operands[1], inner->operands[1] * divisor);
  }
  return FromTerms(quotient_terms) + MakeQuotientAtom(dividend + offset, divisor);
}

// Polynomial long division. Returns nullopt unless the remainder is zero.
std::optional<Dim> DivideExactly(Dim a, const Dim& b) {
  constexpr int kMaxTermCount = 16;
  const auto& [lead, lead_coefficient] = *b.polynomial()->terms.begin();
  Dim quotient = 0;
  for (int step = 0; step < kMaxTermCount && !a.is_constant(); ++step) {
    const auto& [monomial, coefficient] = *a.polynomial()->terms.begin();
    const std::optional<Monomial> factor = monomial.DividedBy(lead);
    if (!factor || coefficient % lead_coefficient != 0) return std::nullopt;
    const Dim term = FromTerms({{*factor, coefficient / lead_coefficient}});
    quotient += term;
    a -= term * b;
  }
  return a == 0 ? std::optional(quotient) : std::nullopt;
}

// For an associative, commutative and idempotent function. `absorbs(x, y)` says that f(x, y) is x.
template <class Absorbs>
Dim CombineAsSet(Kind kind, const char* name, const Dim& a, const Dim& b, Interval range, Absorbs absorbs) {
  std::vector<Dim> members;
  for (const Dim& side : {a, b}) {
    const Atom* nested = AsAtom(side, kind);
    for (const Dim& candidate : nested ? nested->operands : std::vector{side}) {
      if (std::ranges::any_of(members, [&](const Dim& member) { return absorbs(member, candidate); })) continue;
      std::erase_if(members, [&](const Dim& member) { return absorbs(candidate, member); });
      members.push_back(candidate);
    }
  }
  if (members.size() == 1) return members[0];
  std::vector<std::string> texts(members.size());
  std::ranges::transform(members, texts.begin(), &Dim::ToString);
  std::ranges::sort(texts, std::greater());
  return FromAtom({kind, std::move(members), range, name + ("(" + Join(texts, ",") + ")")});
}

Dim ApplyAtomFunction(Kind kind, const Dim& a, const Dim& b) {
  if (kind == Kind::kFloorDiv) return FloorDiv(a, b);
  if (kind == Kind::kBroadcast) return Broadcast(a, b);
  return kind == Kind::kMin ? Min(a, b) : Max(a, b);
}

}  // namespace

Dim Dim::Symbol(std::string name, Interval range) { return FromAtom({Kind::kSymbol, {}, range, std::move(name)}); }

Interval Dim::range() const {
  if (polynomial_) return polynomial_->range;
  return is_undefined() ? Interval{} : Interval{static_cast<double>(value_), static_cast<double>(value_)};
}

Dim Dim::Bounded(Interval range) const {
  if (is_constant() || (polynomial_->range.low >= range.low && polynomial_->range.high <= range.high)) return *this;
  return FromTerms(polynomial_->terms, Intersect(range, polynomial_->range));
}

std::string Dim::ToString() const {
  if (polynomial_) return polynomial_->text;
  return is_undefined() ? "undefined" : std::to_string(value_);
}

std::vector<std::string> Dim::GetSymbolNames() const {
  std::vector<std::string> names;
  Substitute([&](const std::string& name) -> std::optional<Dim> {
    if (!std::ranges::contains(names, name)) names.push_back(name);
    return std::nullopt;
  });
  return names;
}

Dim Dim::Substitute(const std::function<std::optional<Dim>(const std::string&)>& lookup) const {
  if (is_constant()) return *this;
  const auto substitute = [&](const Atom& atom) {
    if (atom.kind == Kind::kSymbol) return lookup(atom.text).value_or(FromAtom(atom));
    Dim value = atom.operands[0].Substitute(lookup);
    for (size_t i = 1; i < atom.operands.size(); ++i)
      value = ApplyAtomFunction(atom.kind, value, atom.operands[i].Substitute(lookup));
    return value;
  };
  Dim sum = 0;
  for (const auto& [monomial, coefficient] : polynomial_->terms) {
    Dim product = coefficient;
    for (const auto& factor : monomial.factors) product *= substitute(*factor);
    sum += product;
  }
  return sum;
}

Dim& Dim::operator+=(const Dim& other) { return *this = *this + other; }
Dim& Dim::operator-=(const Dim& other) { return *this = *this - other; }
Dim& Dim::operator*=(const Dim& other) { return *this = *this * other; }

bool operator==(const Dim& a, const Dim& b) {
  if (a.is_constant() || b.is_constant()) return a.is_constant() == b.is_constant() && a.value() == b.value();
  return a.polynomial()->text == b.polynomial()->text;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return CheckedAdd(a.value(), b.value());
  if (a == 0 || b == 0) return a == 0 ? b : a;
  Terms sum = GetTerms(a);
  for (const auto& [monomial, coefficient] : GetTerms(b)) sum[monomial] = CheckedAdd(sum[monomial], coefficient);
  return FromTerms(std::move(sum), a.range() + b.range());
}

Dim operator-(const Dim& a, const Dim& b) { return a + -b; }
Dim operator-(const Dim& a) { return a * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return CheckedMultiply(a.value(), b.value());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  constexpr size_t kMaxExpandedTermCount = 64;
  const Terms left = GetTerms(a);
  const Terms right = GetTerms(b);
  if (!a.is_constant() && !b.is_constant() && left.size() * right.size() > kMaxExpandedTermCount) {
    return MakeGroupAtom(a) * MakeGroupAtom(b);
  }
  Terms product;
  for (const auto& [x, m] : left) {
    for (const auto& [y, n] : right) {
      int64_t& coefficient = product[x * y];
      coefficient = CheckedAdd(coefficient, CheckedMultiply(m, n));
    }
  }
  return FromTerms(std::move(product), a.range() * b.range());
}

Dim FloorDiv(const Dim& a, const Dim& b) {
  if (a.is_undefined() || b.is_undefined() || b == 0) return Dim::kUndefined;
  if (!b.is_constant()) return DivideExactly(a, b).value_or(MakeQuotientAtom(a, b));
  if (a.is_constant()) return FloorDivide(a.value(), b.value());
  if (b.value() < 0) return FloorDiv(-a, -b);
  if (b == 1) return a;
  const double divisor = b.range().low;
  return DivideByPositive(a, b.value())
      .Bounded({std::floor(a.range().low / divisor), std::floor(a.range().high / divisor)});
}

Dim CeilDiv(const Dim& a, const Dim& b) {
  // The first form prints more readably, but only the second cannot overflow.
  const bool readable = !a.is_constant() && b.is_constant() && b.value() > 0;
  return readable ? FloorDiv(a + (b - 1), b) : -FloorDiv(-a, b);
}

Dim FloorMod(const Dim& a, const Dim& b) {
  const Dim remainder = a - b * FloorDiv(a, b);
  return !remainder.is_constant() && b.range().low > 0 ? remainder.Bounded({0, b.range().high - 1}) : remainder;
}

Dim Min(const Dim& a, const Dim& b) {
  if (a.is_undefined() || b.is_undefined()) return Dim::kUndefined;
  if (ProvablyAtMost(a, b)) return a;
  if (ProvablyAtMost(b, a)) return b;
  const Interval range = {std::min(a.range().low, b.range().low), std::min(a.range().high, b.range().high)};
  return CombineAsSet(Kind::kMin, "min", a, b, range, ProvablyAtMost);
}

Dim Max(const Dim& a, const Dim& b) {
  if (a.is_undefined() || b.is_undefined()) return Dim::kUndefined;
  if (ProvablyAtMost(b, a)) return a;
  if (ProvablyAtMost(a, b)) return b;
  const Interval range = {std::max(a.range().low, b.range().low), std::max(a.range().high, b.range().high)};
  return CombineAsSet(Kind::kMax, "max", a, b, range, [](const Dim& x, const Dim& y) { return ProvablyAtMost(y, x); });
}

Dim Broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_constant() && b.is_constant()) return Dim::kUndefined;
  if (a.is_constant() || b.is_constant()) {
    const auto& [number, expression] = a.is_constant() ? std::tie(a, b) : std::tie(b, a);
    return ProvablyDifferent(expression, 1) && ProvablyDifferent(expression, number) ? Dim::kUndefined : number;
  }
  const Interval range = {std::min(a.range().low, b.range().low), std::max(a.range().high, b.range().high)};
  return CombineAsSet(Kind::kBroadcast, "broadcast", a, b, range, std::equal_to());
}

bool ProvablyLess(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return !a.is_undefined() && a.value() < b.value();
  return (b - a).range().low > 0;
}

bool ProvablyAtMost(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return !a.is_undefined() && a.value() <= b.value();
  return a.range().high <= b.range().low || (b - a).range().low >= 0;
}

bool ProvablyDifferent(const Dim& a, const Dim& b) { return ProvablyLess(a, b) || ProvablyLess(b, a); }

}  // namespace tenon
