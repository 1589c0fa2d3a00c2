#include "core/graph/tensor_view.h"

namespace tenon {
namespace {

template <class T>
int64_t Read(const std::byte* data, int64_t index) {
  return static_cast<int64_t>(reinterpret_cast<const T*>(data)[index]);
}

int64_t ReadPacked(const std::byte* data, int64_t index, int bits, bool is_signed) {
  const int per_byte = 8 / bits;
  const int field = std::to_integer<int>(data[index / per_byte] >> (index % per_byte * bits)) & ((1 << bits) - 1);
  return is_signed && field >= 1 << (bits - 1) ? field - (1 << bits) : field;
}

}  // namespace

int64_t GetIntegerAt(const TensorView& tensor, int64_t index) {
  using enum DataType;
  switch (tensor.type) {
    case kInt8: return Read<int8_t>(tensor.data, index);
    case kInt16: return Read<int16_t>(tensor.data, index);
    case kUInt16: return Read<uint16_t>(tensor.data, index);
    case kInt32:
    case kResource: return Read<int32_t>(tensor.data, index);
    case kUInt32: return Read<uint32_t>(tensor.data, index);
    case kInt64:
    case kUInt64: return Read<int64_t>(tensor.data, index);
    case kInt2:
    case kInt4:
    case kUInt4: return ReadPacked(tensor.data, index, BitsOf(tensor.type), tensor.type != kUInt4);
    default: return Read<uint8_t>(tensor.data, index);
  }
}

}  // namespace tenon
