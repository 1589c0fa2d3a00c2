// The element types of tensors, and the parameters of their quantization.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace tenon {

// Numbered as in the .tflite format and in the plugin ABI.
enum class DataType : std::uint8_t {
  kFloat32,
  kFloat16,
  kInt32,
  kUInt8,
  kInt64,
  kString,  // Can be described, not run.
  kBool,
  kInt16,
  kComplex64,
  kInt8,
  kFloat64,
  kComplex128,
  kUInt64,
  kResource,  // A variable's number, as an int32.
  kVariant,   // Can be described, not run.
  kUInt32,
  kUInt16,
  kInt4,  // Types narrower than a byte are packed, low bits first.
  kBFloat16,
  kInt2,
  kUInt4,
};
inline constexpr int kDataTypeCount = static_cast<int>(DataType::kUInt4) + 1;

// NumPy's name where it has one: "float32", "uint8", "bool".
std::string_view NameOf(DataType type);
// Takes those names and their short forms: "f32", "u8".
std::optional<DataType> DataTypeNamed(std::string_view name);
int BitsOf(DataType type);
// The size of `count` densely packed elements.
size_t BytesOf(DataType type, int64_t count);

// real = scale * (stored - zero_point). There are equally many of both: one for the tensor, one for each index of
// `axis`, or, if `block_size` is set, one for each run of that many consecutive elements.
struct Quantization {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  int axis = 0;
  int block_size = 0;

  bool per_tensor() const { return scales.size() == 1; }
  bool operator==(const Quantization&) const = default;
};

}  // namespace tenon
