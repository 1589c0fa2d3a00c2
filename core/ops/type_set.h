// Sets of element types, which declare the types that an operator accepts.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "core/graph/graph.h"

namespace tenon {

// Quantized and unquantized tensors of the same storage type count as different types.
class TypeSet {
 public:
  constexpr TypeSet() = default;
  static constexpr TypeSet Unquantized(DataType type) { return TypeSet(uint64_t{1} << std::to_underlying(type)); }
  static constexpr TypeSet Quantized(DataType type) { return TypeSet(Unquantized(type).bits_ << kDataTypeCount); }
  static TypeSet FromTensor(const Tensor& tensor);

  constexpr TypeSet operator|(TypeSet other) const { return TypeSet(bits_ | other.bits_); }
  constexpr bool Contains(TypeSet other) const { return (other.bits_ & ~bits_) == 0; }
  bool Contains(const Tensor& tensor) const { return Contains(FromTensor(tensor)); }

  // As in "float32, int32, quantized int8".
  std::string ToString() const;

 private:
  constexpr explicit TypeSet(uint64_t bits) : bits_(bits) {}

  uint64_t bits_ = 0;
};

inline constexpr TypeSet kF32 = TypeSet::Unquantized(DataType::kFloat32);
inline constexpr TypeSet kF64 = TypeSet::Unquantized(DataType::kFloat64);
inline constexpr TypeSet kI8 = TypeSet::Unquantized(DataType::kInt8);
inline constexpr TypeSet kI16 = TypeSet::Unquantized(DataType::kInt16);
inline constexpr TypeSet kI32 = TypeSet::Unquantized(DataType::kInt32);
inline constexpr TypeSet kI64 = TypeSet::Unquantized(DataType::kInt64);
inline constexpr TypeSet kU8 = TypeSet::Unquantized(DataType::kUInt8);
inline constexpr TypeSet kU16 = TypeSet::Unquantized(DataType::kUInt16);
inline constexpr TypeSet kU32 = TypeSet::Unquantized(DataType::kUInt32);
inline constexpr TypeSet kU64 = TypeSet::Unquantized(DataType::kUInt64);
inline constexpr TypeSet kBool = TypeSet::Unquantized(DataType::kBool);
inline constexpr TypeSet kC64 = TypeSet::Unquantized(DataType::kComplex64);
inline constexpr TypeSet kC128 = TypeSet::Unquantized(DataType::kComplex128);
inline constexpr TypeSet kResource = TypeSet::Unquantized(DataType::kResource);

inline constexpr TypeSet kHalves = TypeSet::Unquantized(DataType::kFloat16) | TypeSet::Unquantized(DataType::kBFloat16);
inline constexpr TypeSet kQuantized =
    TypeSet::Quantized(DataType::kInt8) | TypeSet::Quantized(DataType::kUInt8) | TypeSet::Quantized(DataType::kInt16);
inline constexpr TypeSet kPackedIntegers = TypeSet::Unquantized(DataType::kInt4) |
                                           TypeSet::Unquantized(DataType::kUInt4) |
                                           TypeSet::Unquantized(DataType::kInt2);
inline constexpr TypeSet kPackedQuantized =
    TypeSet::Quantized(DataType::kInt4) | TypeSet::Quantized(DataType::kUInt4) | TypeSet::Quantized(DataType::kInt2);

// The types that a float32 kernel supports through operand conversion.
inline constexpr TypeSet kRealTypes = kF32 | kHalves | kQuantized;
inline constexpr TypeSet kIntegers = kI8 | kI16 | kI32 | kI64 | kU8 | kU16 | kU32 | kU64;
// Every supported type whose size is a whole number of bytes.
inline constexpr TypeSet kAnyType = kRealTypes | kF64 | kIntegers | kBool | kC64 | kC128;

}  // namespace tenon
