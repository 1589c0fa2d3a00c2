// Functions of single elements, defined for every value: integers wrap, NaNs propagate, and any byte but 0 is true.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/ops/support/dispatch.h"

namespace tenon::scalar {

// The value in a type whose arithmetic wraps. Narrow unsigned types would be promoted to int, which may overflow.
template <class T>
constexpr auto Wrapping(T x) {
  if constexpr (std::integral<T>) {
    return static_cast<std::common_type_t<unsigned, std::make_unsigned_t<T>>>(x);
  } else {
    return x;
  }
}

// The value in a type that can be compared.
template <class T>
constexpr auto Comparable(T x) {
  if constexpr (std::same_as<T, Boolean>) {
    return static_cast<uint8_t>(x != Boolean::kFalse);
  } else {
    return x;
  }
}

template <class T>
bool IsNan(T x) {
  return std::floating_point<T> && std::isnan(x);
}

// Those that can reduce a tensor have an `Identity`, which changes nothing that it is combined with.

struct Or {
  template <class T>
  static constexpr T Identity() {
    return Boolean::kFalse;
  }
  Boolean operator()(Boolean a, Boolean b) const { return static_cast<Boolean>(Comparable(a) | Comparable(b)); }
};

struct And {
  template <class T>
  static constexpr T Identity() {
    return Boolean::kTrue;
  }
  Boolean operator()(Boolean a, Boolean b) const { return static_cast<Boolean>(Comparable(a) & Comparable(b)); }
  template <std::integral T>
  T operator()(T a, T b) const {
    return a & b;
  }
};

struct Add {
  template <class T>
  static constexpr T Identity() {
    return 0;
  }
  Boolean operator()(Boolean a, Boolean b) const { return Or()(a, b); }
  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(Wrapping(a) + Wrapping(b));
  }
};

struct Subtract {
  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(Wrapping(a) - Wrapping(b));
  }
};

struct Multiply {
  template <class T>
  static constexpr T Identity() {
    return 1;
  }
  Boolean operator()(Boolean a, Boolean b) const { return And()(a, b); }
  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(Wrapping(a) * Wrapping(b));
  }
};

struct Negate {
  template <class T>
  T operator()(T x) const {
    return static_cast<T>(-Wrapping(x));
  }
};

struct Maximum {
  template <class T>
  static constexpr T Identity() {
    return std::floating_point<T> ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::lowest();
  }
  Boolean operator()(Boolean a, Boolean b) const { return Or()(a, b); }
  template <class T>
  T operator()(T a, T b) const {
    const T larger = a > b ? a : b;
    return IsNan(a) ? a : larger;
  }
};

struct Minimum {
  template <class T>
  static constexpr T Identity() {
    return std::floating_point<T> ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
  }
  Boolean operator()(Boolean a, Boolean b) const { return And()(a, b); }
  template <class T>
  T operator()(T a, T b) const {
    const T smaller = a < b ? a : b;
    return IsNan(a) ? a : smaller;
  }
};

// What TensorFlow Lite gives for an empty reduction: the identity, but never an infinity.
template <class Function, class T>
constexpr T GetEmptyReductionValue() {
  constexpr T kIdentity = Function::template Identity<T>();
  if constexpr (std::floating_point<T>) {
    return std::clamp(kIdentity, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
  }
  return kIdentity;
}

// Adding this many terms one after another in float32 loses at most 3e-6 of a sum that does not cancel.
inline constexpr int64_t kMaxSequentialTerms = 128;

// The accumulator type, which keeps long sums accurate.
template <class T>
using Total = std::conditional_t<std::same_as<T, float>, double, T>;

// Truncates and saturates. A NaN gives the largest value, as in TensorFlow Lite.
template <std::integral To, std::floating_point From>
To Truncate(From x) {
  using Limits = std::numeric_limits<To>;
  constexpr auto kLowest = static_cast<From>(Limits::lowest());
  constexpr From kPastLargest = 2 * static_cast<From>(To{1} << (Limits::digits - 1));
  const From raised = x < kLowest ? kLowest : x;
  return x < kPastLargest ? static_cast<To>(raised) : Limits::max();
}

}  // namespace tenon::scalar
