// The names and sizes of element types.
#pragma once

#include <cstdint>
#include <string_view>

#include "tenon/plugin/graph.hpp"

namespace tenon::plugin {

struct TypeTraits {
  std::string_view name;
  int bits;
};

// A type that a later host added is "unknown", with 0 bits.
constexpr TypeTraits GetTypeTraits(TenonType type) {
  switch (type) {
    case TENON_FLOAT32: return {"float32", 32};
    case TENON_FLOAT16: return {"float16", 16};
    case TENON_INT32: return {"int32", 32};
    case TENON_UINT8: return {"uint8", 8};
    case TENON_INT64: return {"int64", 64};
    case TENON_BOOL: return {"bool", 8};
    case TENON_INT16: return {"int16", 16};
    case TENON_COMPLEX64: return {"complex64", 64};
    case TENON_INT8: return {"int8", 8};
    case TENON_FLOAT64: return {"float64", 64};
    case TENON_COMPLEX128: return {"complex128", 128};
    case TENON_UINT64: return {"uint64", 64};
    case TENON_UINT32: return {"uint32", 32};
    case TENON_UINT16: return {"uint16", 16};
    case TENON_INT4: return {"int4", 4};
    case TENON_BFLOAT16: return {"bfloat16", 16};
    case TENON_INT2: return {"int2", 2};
    case TENON_UINT4: return {"uint4", 4};
    default: return {"unknown", 0};
  }
}

constexpr std::string_view GetTypeName(TenonType type) { return GetTypeTraits(type).name; }

// 0 for types narrower than a byte.
inline int64_t GetElementBytes(Tensor tensor) { return GetTypeTraits(tensor.type()).bits / 8; }

// The size of a sized tensor in its dense layout.
inline uint64_t GetTensorBytes(Tensor sized) {
  const auto count = static_cast<uint64_t>(sized.count());
  const auto bits = static_cast<uint64_t>(GetTypeTraits(sized.type()).bits);
  return bits >= 8 ? count * (bits / 8) : (count * bits + 7) / 8;
}

}  // namespace tenon::plugin
