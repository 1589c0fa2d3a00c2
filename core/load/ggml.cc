#include "core/load/ggml.h"

#include <fp16.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/errors.h"
#include "core/base/memory_budget.h"

namespace tenon {
namespace {

constexpr int kGgmlBlockSize = 32;

// A block is a float16 scale, in the "_1" types a second float16, and then the values.
struct GgmlLayout {
  explicit GgmlLayout(schema::TensorType type) {
    using enum schema::TensorType;
    header_bytes = type == GGML_Q4_1 || type == GGML_Q8_1 ? 4 : 2;
    block_bytes = header_bytes + (type == GGML_Q4_0 || type == GGML_Q4_1 ? kGgmlBlockSize / 2 : kGgmlBlockSize);
    decoded_type = type == GGML_Q4_0 ? DataType::kInt4 : type == GGML_Q4_1 ? DataType::kFloat32 : DataType::kInt8;
  }

  size_t header_bytes;
  size_t block_bytes;
  DataType decoded_type;
};

float ReadFloat16(const std::byte* data) {
  uint16_t bits = 0;
  std::memcpy(&bits, data, sizeof bits);
  return fp16_ieee_to_fp32_value(bits);
}

// The low nibbles hold the first half of a block, and the high nibbles the second.
int ReadGgmlNibble(const std::byte* values, int index) {
  constexpr int kHalf = kGgmlBlockSize / 2;
  return std::to_integer<int>(values[index % kHalf] >> (index / kHalf * 4)) & 0xF;
}

void DecodeGgmlBlock(const GgmlLayout& layout, const std::byte* block, std::byte* output) {
  const std::byte* values = block + layout.header_bytes;
  if (layout.decoded_type == DataType::kInt8) {
    std::copy_n(values, kGgmlBlockSize, output);
  } else if (layout.decoded_type == DataType::kInt4) {
    constexpr int kSignBits = 0x88;  // Converts two values with a zero point of 8 to two's complement.
    for (int i = 0; i < kGgmlBlockSize; i += 2) {
      const int pair = ReadGgmlNibble(values, i) | ReadGgmlNibble(values, i + 1) << 4;
      output[i / 2] = static_cast<std::byte>(pair ^ kSignBits);
    }
  } else {
    const float scale = ReadFloat16(block);
    const float minimum = ReadFloat16(block + 2);
    for (int i = 0; i < kGgmlBlockSize; ++i) {
      reinterpret_cast<float*>(output)[i] = scale * static_cast<float>(ReadGgmlNibble(values, i)) + minimum;
    }
  }
}

}  // namespace

bool IsGgmlType(schema::TensorType type) {
  return type >= schema::TensorType::GGML_Q8_1 && type <= schema::TensorType::GGML_Q4_0;
}

Status DecodeGgmlBlocks(schema::TensorType type, const SharedBytes& blocks, Tensor& tensor) {
  const GgmlLayout layout(type);
  const std::vector<int64_t>& shape = tensor.stored_shape;
  const auto block_count = static_cast<size_t>(ElementCount(shape) / kGgmlBlockSize);
  if (shape.empty() || shape.back() % kGgmlBlockSize != 0 || block_count == 0 ||
      blocks.size() / layout.block_bytes < block_count) {
    return MakeInvalidModelError(
        "{} {} has {} bytes; expected a constant with {} bytes for each {} elements of the last axis",
        schema::EnumNameTensorType(type), ToString(shape), blocks.size(), layout.block_bytes, kGgmlBlockSize);
  }
  const size_t decoded_block_bytes = BytesOf(layout.decoded_type, kGgmlBlockSize);
  HostBuffer decoded;
  TENON_TRY(decoded.Reserve(block_count * decoded_block_bytes));
  if (!MemoryBudget::ChargeBytes(block_count * (sizeof(float) + sizeof(int32_t))))
    return MakeInvalidModelError("{} scales exceed the loader's memory budget", block_count);
  Quantization quantization = {.scales = std::vector<float>(block_count),
                               .zero_points = std::vector<int32_t>(block_count),
                               .block_size = kGgmlBlockSize};
  for (size_t index = 0; index < block_count; ++index) {
    const std::byte* block = blocks.data() + index * layout.block_bytes;
    const float scale = quantization.scales[index] = ReadFloat16(block);
    if (!std::isfinite(scale))
      return MakeInvalidModelError("block {} has the scale {}; expected a finite value", index, scale);
    DecodeGgmlBlock(layout, block, decoded.data() + index * decoded_block_bytes);
  }
  tensor.type = layout.decoded_type;
  tensor.data = SharedBytes(decoded, block_count * decoded_block_bytes);
  tensor.shape = ToShape(shape);
  if (tensor.type != DataType::kFloat32) tensor.quantization = std::make_shared<Quantization>(std::move(quantization));
  return {};
}

}  // namespace tenon
