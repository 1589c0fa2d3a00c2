// Division, remainder and power, which reject some integer operands.
#include <algorithm>
#include <cmath>

#include "core/ops/elementwise/binary_op.h"
#include "core/ops/support/scalar_math.h"

namespace tenon::ops {
namespace {

using Divisible = WideNumbers::With<int8_t, int16_t>;

// The lowest integer divided by -1 would trap, so a divisor of -1 is handled by negation.
struct Divide {
  float operator()(float a, float b) const { return a / b; }
  template <std::integral T>
  T operator()(T a, T b) const {
    return b == -1 ? scalar::Negate()(a) : static_cast<T>(a / b);
  }
};

struct FloorDivide {
  // In double, a quotient just under a whole number is not rounded up to it.
  float operator()(float a, float b) const { return static_cast<float>(std::floor(double{a} / b)); }
  template <std::integral T>
  T operator()(T a, T b) const {
    return b == -1 ? scalar::Negate()(a) : static_cast<T>(a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0));
  }
};

struct FloorRemainder {
  float operator()(float a, float b) const { return AdjustToDivisorSign(b, std::fmod(a, b)); }
  template <std::integral T>
  T operator()(T a, T b) const {
    return b == -1 ? 0 : AdjustToDivisorSign(b, static_cast<T>(a % b));
  }

  template <class T>
  static T AdjustToDivisorSign(T divisor, T remainder) {
    return remainder != 0 && (remainder < 0) != (divisor < 0) ? static_cast<T>(remainder + divisor) : remainder;
  }
};

// Rounds towards zero, which requires the divisor's sign to be known.
Dim TrackDivide(const Dim& a, const Dim& b) {
  if (ProvablyAtMost(0, b)) return FloorDiv(Max(a, 0), b) - FloorDiv(Max(-a, 0), b);
  return ProvablyAtMost(b, 0) ? -TrackDivide(a, -b) : Dim::kUndefined;
}

template <class Function>
Status EvaluateDivision(KernelContext& op) {
  return Divisible::Dispatch(op.input(0).type, [&]<class T>() -> Status {
    if (std::integral<T> && std::ranges::contains(op.input(1).As<T>(), 0)) {
      return MakeInvalidInputError("integer division by zero: input 1 (the divisor) contains 0");
    }
    return ComputeBinaryTiles(op, ComputeBinaryTile<Function, T>, 4);
  });
}

struct Power {
  float operator()(float base, float exponent) const { return std::pow(base, exponent); }
  template <std::integral T>
  T operator()(T base, T exponent) const {
    const scalar::Multiply multiply;
    T result = 1;
    for (; exponent > 0; exponent /= 2, base = multiply(base, base)) {
      if (exponent % 2 == 1) result = multiply(result, base);
    }
    return result;
  }
};

// Variances and written-out GELUs use these, and std::pow takes many times as long.
struct SquareOrCube {
  float operator()(float base, float exponent) const { return base * base * (exponent == 3 ? base : 1); }
};

Status EvaluatePow(KernelContext& op) {
  return WideNumbers::Dispatch(op.input(0).type, [&]<class T>() -> Status {
    const std::span<const T> exponents = op.input(1).As<T>();
    if constexpr (std::integral<T>) {
      if (const T lowest = std::ranges::min(exponents); lowest < 0) {
        return MakeInvalidInputError(
            "an integer cannot be raised to the negative power {}. Cast both inputs to float32 first.", lowest);
      }
    } else if (exponents.size() == 1 && (exponents[0] == 2 || exponents[0] == 3)) {
      return ComputeBinaryTiles(op, ComputeBinaryTile<SquareOrCube, float>);
    }
    return ComputeBinaryTiles(op, ComputeBinaryTile<Power, T>, 16);
  });
}

}  // namespace

void DefineDivision(OpTable& table) {
  // TensorFlow Lite's FLOOR_DIV and FLOOR_MOD ignore quantization scales.
  constexpr TypeSet kFloored =
      Divisible::kUnquantized | TypeSet::Quantized(DataType::kInt8) | TypeSet::Quantized(DataType::kInt16);
  table.Add(MakeBinaryOp("DIV", EvaluateDivision<Divide>, Divisible::kConverted, TrackDivide));
  table.Add(MakeBinaryOp("FLOOR_DIV", EvaluateDivision<FloorDivide>, kFloored, FloorDiv, OperandConversion::kNone));
  table.Add(MakeBinaryOp("FLOOR_MOD", EvaluateDivision<FloorRemainder>, kFloored, FloorMod, OperandConversion::kNone));
  table.Add(MakeBinaryOp("POW", EvaluatePow, WideNumbers::kConverted));
}

}  // namespace tenon::ops
