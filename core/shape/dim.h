// A dimension: a number, or an expression over named symbols, with ordinary arithmetic.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tenon/limits.h"

namespace tenon {

// Inclusive bounds, which may be infinite.
struct Interval {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};
inline constexpr Interval kAnyExtent = {0, kMaxExtent};

struct Polynomial;

// Expressions are kept in a normal form, so `==` means "provably equal" and `!=` means only "not proven equal".
// Arithmetic on numbers allocates nothing, which lets a shape rule serve at every resize as well as at load.
class Dim {
 public:
  // The result of an overflow or a division by zero. It propagates through arithmetic, like a NaN.
  static constexpr int64_t kUndefined = std::numeric_limits<int64_t>::min();

  Dim(int64_t value = 0) : value_(value) {}
  explicit Dim(std::shared_ptr<const Polynomial> polynomial) : polynomial_(std::move(polynomial)) {}
  // Symbols of the same name are the same symbol.
  static Dim Symbol(std::string name, Interval range = kAnyExtent);

  bool is_constant() const { return polynomial_ == nullptr; }
  bool is_undefined() const { return value_ == kUndefined; }
  int64_t value() const { return value_; }  // Of a constant.
  const Polynomial* polynomial() const { return polynomial_.get(); }

  Interval range() const;
  // The same expression, now known to lie in `range`.
  Dim Bounded(Interval range) const;

  std::string ToString() const;
  std::vector<std::string> GetSymbolNames() const;
  // Replaces each symbol for which `lookup` has a value.
  Dim Substitute(const std::function<std::optional<Dim>(const std::string&)>& lookup) const;

  Dim& operator+=(const Dim& other);
  Dim& operator-=(const Dim& other);
  Dim& operator*=(const Dim& other);

 private:
  int64_t value_ = 0;
  std::shared_ptr<const Polynomial> polynomial_;
};

bool operator==(const Dim& a, const Dim& b);
Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
Dim FloorDiv(const Dim& a, const Dim& b);
Dim CeilDiv(const Dim& a, const Dim& b);
Dim FloorMod(const Dim& a, const Dim& b);
Dim Min(const Dim& a, const Dim& b);
Dim Max(const Dim& a, const Dim& b);
// Whichever is not 1. Undefined if they are different numbers and neither is 1.
Dim Broadcast(const Dim& a, const Dim& b);

// True only if the relation holds for every value of the symbols. For constants these are the ordinary comparisons.
bool ProvablyLess(const Dim& a, const Dim& b);
bool ProvablyAtMost(const Dim& a, const Dim& b);
bool ProvablyDifferent(const Dim& a, const Dim& b);

}  // namespace tenon
