// One list of C++ types gives both the types that an operator declares and those that its kernel is compiled for.
#pragma once

#include "core/ops/support/dispatch.h"
#include "core/ops/type_set.h"

namespace tenon {

template <class... Types>
struct TypeList {
  static constexpr TypeSet kUnquantized = (TypeSet::Unquantized(GetDataType<Types>()) | ...);
  // For OperandConversion::kFloat, under which a float32 kernel also serves quantized and 16-bit types.
  static constexpr TypeSet kConverted = kUnquantized.Contains(kF32) ? kUnquantized | kRealTypes : kUnquantized;
  // For OperandConversion::kNone, under which quantized values are read as their stored integers.
  static constexpr TypeSet kStored = kUnquantized.Contains(kI8 | kI16) ? kUnquantized | kQuantized : kUnquantized;

  template <class... More>
  using With = TypeList<Types..., More...>;

  template <class Body>
  static Status Dispatch(DataType type, const Body& body) {
    return tenon::Dispatch<Types...>(type, body);
  }
};

using Floats = TypeList<float>;
using Booleans = TypeList<Boolean>;
using Integers = TypeList<int32_t, int64_t, int8_t, int16_t, uint8_t, uint16_t, uint32_t, uint64_t>;
using WideNumbers = TypeList<float, int32_t, int64_t>;
using CommonNumbers = WideNumbers::With<int8_t, int16_t, uint8_t>;
using AllNumbers = CommonNumbers::With<double, uint16_t, uint32_t, uint64_t>;

}  // namespace tenon
