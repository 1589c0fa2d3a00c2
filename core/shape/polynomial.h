// The normal form behind a symbolic Dim: a sum of products of atoms, an atom being whatever is neither sum nor product.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/shape/dim.h"

namespace tenon {

struct Atom {
  enum class Kind : uint8_t { kSymbol, kGroup, kFloorDiv, kMin, kMax, kBroadcast };
  Kind kind;
  std::vector<Dim> operands;
  Interval range;
  std::string text;  // Also its identity.
};

// A product of atoms, sorted by text. The empty one is 1.
struct Monomial {
  std::vector<std::shared_ptr<const Atom>> factors;

  Monomial operator*(const Monomial& other) const;
  // Returns nullopt unless this monomial contains every factor of `divisor`.
  std::optional<Monomial> DividedBy(const Monomial& divisor) const;
  bool operator<(const Monomial& other) const;
};

// Each monomial's coefficient.
using Terms = std::map<Monomial, int64_t>;

struct Polynomial {
  Terms terms;
  Interval range;
  std::string text;  // Also its identity.
};

Terms GetTerms(const Dim& dim);
// `range` is an additional bound, which is intersected with the range of the terms.
Dim FromTerms(Terms terms, Interval range = {});
Dim FromAtom(Atom atom);
// The atom that `dim` consists of, if it is just one of that kind.
const Atom* AsAtom(const Dim& dim, Atom::Kind kind);

// These return Dim::kUndefined on overflow, or if an operand is Dim::kUndefined.
inline int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  return a == Dim::kUndefined || b == Dim::kUndefined || __builtin_add_overflow(a, b, &sum) ? Dim::kUndefined : sum;
}
inline int64_t CheckedMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  const bool undefined = a == Dim::kUndefined || b == Dim::kUndefined || __builtin_mul_overflow(a, b, &product);
  return undefined ? Dim::kUndefined : product;
}

Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);
Interval Intersect(Interval a, Interval b);

}  // namespace tenon
