// From a DataType to a C++ type.
#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "core/base/errors.h"
#include "tenon/data_type.h"

namespace tenon {

// A bool tensor may hold any byte, which a C++ bool may not; kernels read it as this.
enum class Boolean : uint8_t { kFalse, kTrue };

template <class T>
constexpr DataType GetDataType() {
  using enum DataType;
  using std::is_same_v;
  if constexpr (is_same_v<T, float>) return kFloat32;
  if constexpr (is_same_v<T, double>) return kFloat64;
  if constexpr (is_same_v<T, int8_t>) return kInt8;
  if constexpr (is_same_v<T, int16_t>) return kInt16;
  if constexpr (is_same_v<T, int32_t>) return kInt32;
  if constexpr (is_same_v<T, int64_t>) return kInt64;
  if constexpr (is_same_v<T, uint8_t>) return kUInt8;
  if constexpr (is_same_v<T, uint16_t>) return kUInt16;
  if constexpr (is_same_v<T, uint32_t>) return kUInt32;
  if constexpr (is_same_v<T, uint64_t>) return kUInt64;
  if constexpr (is_same_v<T, Boolean>) return kBool;
  if constexpr (is_same_v<T, std::complex<float>>) return kComplex64;
  if constexpr (is_same_v<T, std::complex<double>>) return kComplex128;
}

// Calls `body.operator()<T>()`, which returns a Status, for the T among `Types` that `type` names.
template <class... Types, class Body>
Status Dispatch(DataType type, Body&& body) {
  Status status;
  const bool found = ((type == GetDataType<Types>() && (status = body.template operator()<Types>(), true)) || ...);
  return found ? status : MakeUnsupportedError("there is no kernel for {}", NameOf(type));
}

}  // namespace tenon
