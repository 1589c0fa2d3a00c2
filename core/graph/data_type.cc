#include "tenon/data_type.h"

#include <array>

namespace tenon {
namespace {

struct DataTypeTraits {
  std::string_view name;
  std::string_view short_name;
  int bits;
};

// In the order of DataType.
constexpr std::array<DataTypeTraits, kDataTypeCount> kDataTypeTraits = {{
    {"float32", "f32", 32},   {"float16", "f16", 16},     {"int32", "i32", 32},     {"uint8", "u8", 8},
    {"int64", "i64", 64},     {"string", "str", 0},       {"bool", "b", 8},         {"int16", "i16", 16},
    {"complex64", "c64", 64}, {"int8", "i8", 8},          {"float64", "f64", 64},   {"complex128", "c128", 128},
    {"uint64", "u64", 64},    {"resource", "handle", 32}, {"variant", "any", 0},    {"uint32", "u32", 32},
    {"uint16", "u16", 16},    {"int4", "i4", 4},          {"bfloat16", "bf16", 16}, {"int2", "i2", 2},
    {"uint4", "u4", 4},
}};

}  // namespace

std::string_view NameOf(DataType type) { return kDataTypeTraits[static_cast<int>(type)].name; }

std::optional<DataType> DataTypeNamed(std::string_view name) {
  for (int type = 0; type < kDataTypeCount; ++type) {
    if (name == kDataTypeTraits[type].name || name == kDataTypeTraits[type].short_name)
      return static_cast<DataType>(type);
  }
  return std::nullopt;
}

int BitsOf(DataType type) { return kDataTypeTraits[static_cast<int>(type)].bits; }

size_t BytesOf(DataType type, int64_t count) { return (static_cast<size_t>(count) * BitsOf(type) + 7) / 8; }

}  // namespace tenon
