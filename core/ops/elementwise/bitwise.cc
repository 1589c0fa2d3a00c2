// Logical and bitwise operators. They work on the stored bits, whatever the quantization.
#include <algorithm>
#include <climits>
#include <utility>

#include "core/ops/elementwise/binary_op.h"
#include "core/ops/support/scalar_math.h"

namespace tenon::ops {
namespace {

template <class T>
constexpr T kBits = sizeof(T) * CHAR_BIT;

struct Xor {
  template <class T>
  T operator()(T a, T b) const {
    return a ^ b;
  }
};

// TensorFlow clamps the distance to the width.
struct ShiftRight {
  template <class T>
  T operator()(T x, T distance) const {
    return static_cast<T>(x >> std::clamp<T>(distance, 0, kBits<T> - 1));
  }
};

// StableHLO takes the distance as unsigned, and shifts every bit out if it is the width or more.
struct ShiftLeft {
  template <class T>
  T operator()(T x, T distance) const {
    return scalar::Wrapping(distance) < scalar::Wrapping(kBits<T>) ? static_cast<T>(scalar::Wrapping(x) << distance)
                                                                   : 0;
  }
};

template <class Function, class Types>
OpDef MakeBitwiseOp(const char* name) {
  return MakeBinaryOp(name, EvaluateBinary<Function, Types>, Types::kStored, nullptr, OperandConversion::kNone);
}

}  // namespace

void DefineBitwise(OpTable& table) {
  table.Add(MakeBitwiseOp<scalar::And, Booleans>("LOGICAL_AND"));
  table.Add(MakeBitwiseOp<scalar::Or, Booleans>("LOGICAL_OR"));
  table.Add(MakeBitwiseOp<Xor, Integers>("BITWISE_XOR"));
  table.Add(MakeBitwiseOp<ShiftRight, Integers>("RIGHT_SHIFT"));
  table.Add(MakeBitwiseOp<scalar::And, Integers::With<Boolean>>("STABLEHLO_AND"));
  table.Add(MakeBitwiseOp<ShiftLeft, Integers>("STABLEHLO_SHIFT_LEFT"));
}

}  // namespace tenon::ops
