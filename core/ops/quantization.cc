#include "core/ops/quantization.h"

#include <fp16.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "core/base/copy.h"
#include "core/ops/support/simd_dispatch.h"

namespace tenon {
namespace {

// Calls `convert(offset, length, scale, zero_point)` for each run of elements that share their quantization.
template <class Convert>
void ForEachRun(const TensorView& tensor, int64_t first, int64_t count, Convert convert) {
  const Quantization* quantization = tensor.quantization;
  if (!quantization) return convert(0, count, 1.0F, 0);
  if (quantization->per_tensor()) return convert(0, count, quantization->scales[0], quantization->zero_points[0]);
  const int64_t run = quantization->block_size > 0 ? quantization->block_size
                                                   : ElementCount(tensor.shape.subspan(quantization->axis + 1));
  for (int64_t offset = 0; offset < count;) {
    const int64_t index = (first + offset) / run % std::ssize(quantization->scales);
    const int64_t length = std::min(count - offset, run - (first + offset) % run);
    convert(offset, length, quantization->scales[index], quantization->zero_points[index]);
    offset += length;
  }
}

// `Exact` is a floating-point type that holds the stored integers exactly.
template <class Exact, class Value, class Read>
void Dequantize(const TensorView& stored, int64_t first, std::span<Value> values, Read read) {
  ForEachRun(stored, first, std::ssize(values), [&](int64_t offset, int64_t length, float scale, int32_t zero_point) {
    const auto zero = static_cast<Exact>(zero_point);
    for (int64_t i = offset; i < offset + length; ++i)
      values[i] = static_cast<Value>(scale * (static_cast<Exact>(read(first + i)) - zero));
  });
}

template <class Value>
void DequantizeAnyInteger(const TensorView& stored, int64_t first, std::span<Value> values) {
  Dequantize<double>(stored, first, values, [&](int64_t i) { return GetIntegerAt(stored, i); });
}

template <class T>
void DequantizeFrom(const TensorView& stored, int64_t first, std::span<float> values) {
  Dequantize<float>(stored, first, values,
                    [data = reinterpret_cast<const T*>(stored.data)](int64_t i) { return data[i]; });
}

// Whole bytes give two elements at a time, which vectorises.
void DequantizeInt4(const TensorView& stored, int64_t first, std::span<float> values) {
  ForEachRun(stored, first, std::ssize(values), [&](int64_t offset, int64_t length, float scale, int32_t zero_point) {
    const auto zero = static_cast<float>(zero_point);
    const auto high = [=](std::byte pair) {
      return scale * (static_cast<float>(static_cast<int8_t>(pair) >> 4) - zero);
    };
    const auto low = [=](std::byte pair) { return high(pair << 4); };
    const std::byte* __restrict pairs = stored.data + (first + offset) / 2;
    float* __restrict dequantized_values = values.data() + offset;
    if (length > 0 && (first + offset) % 2 == 1) {
      *dequantized_values++ = high(*pairs++);
      --length;
    }
    for (int64_t i = 0; i < length / 2; ++i) {
      dequantized_values[2 * i] = low(pairs[i]);
      dequantized_values[2 * i + 1] = high(pairs[i]);
    }
    if (length % 2 == 1) dequantized_values[length - 1] = low(pairs[length / 2]);
  });
}

// Computes each value's offset from the zero point in quantization steps, clamped between `min_steps` and `max_steps`.
[[gnu::always_inline]] inline void QuantizeToSteps(std::span<const float> values, float scale, float min_steps,
                                                   float max_steps, int32_t* counts) {
  for (size_t i = 0; i < values.size(); ++i) {
    const float quotient = values[i] / scale;
    const float steps = std::min(max_steps, std::max(min_steps, std::isnan(quotient) ? 0.0F : quotient));
    constexpr float kJustUnderAHalf = 0.49999997F;  // Unlike std::round, this vectorises.
    counts[i] = static_cast<int32_t>(steps + std::copysign(kJustUnderAHalf, steps));
  }
}

template <class Write>
void Quantize(std::span<const float> values, const TensorView& stored, int64_t first, int low, int high, Write write) {
  ForEachRun(stored, first, std::ssize(values), [&](int64_t offset, int64_t length, float scale, int32_t zero_point) {
    const auto min_steps = static_cast<float>(low - zero_point);
    const auto max_steps = static_cast<float>(high - zero_point);
    const Write local_write = write;  // A local copy, which the bytes written cannot alias.
    std::array<int32_t, 512> counts;
    for (int64_t start = offset; start < offset + length; start += std::ssize(counts)) {
      const int64_t count = std::min(std::ssize(counts), offset + length - start);
      const int64_t target = first + start;
      DispatchSimd([&] { QuantizeToSteps(values.subspan(start, count), scale, min_steps, max_steps, counts.data()); });
      for (int64_t i = 0; i < count; ++i) local_write(target + i, counts[i] + zero_point);
    }
  });
}

template <class T>
void QuantizeTo(std::span<const float> values, const MutableTensorView& stored, int64_t first) {
  Quantize(values, stored, first, std::numeric_limits<T>::min(), std::numeric_limits<T>::max(),
           [data = reinterpret_cast<T*>(stored.data)](int64_t i, int32_t value) { data[i] = static_cast<T>(value); });
}

// Computes in double, because float32 cannot represent every int32.
template <class Value>
void QuantizeToInt32(std::span<const Value> values, const MutableTensorView& stored, int64_t first) {
  const std::span<int32_t> results = stored.As<int32_t>().subspan(first);
  ForEachRun(stored, first, std::ssize(values), [&](int64_t offset, int64_t length, float scale, int32_t zero_point) {
    for (int64_t i = offset; i < offset + length; ++i) {
      const double steps = std::round(double{values[i]} / scale);
      const double shifted = (std::isnan(steps) ? 0 : steps) + zero_point;
      results[i] = static_cast<int32_t>(std::clamp<double>(shifted, INT32_MIN, INT32_MAX));
    }
  });
}

void QuantizeToPacked(std::span<const float> values, const MutableTensorView& stored, int64_t first) {
  const int bits = BitsOf(stored.type);
  const int per_byte = 8 / bits;
  const int mask = (1 << bits) - 1;
  const int low = stored.type == DataType::kUInt4 ? 0 : -(1 << (bits - 1));
  Quantize(values, stored, first, low, low + mask, [&](int64_t i, int32_t value) {
    std::byte& target = stored.data[i / per_byte];
    if (i % per_byte == 0) target = {};
    target |= static_cast<std::byte>((value & mask) << (i % per_byte * bits));
  });
}

float FromBFloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t ToBFloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  constexpr uint16_t kQuietNan = 0x7FC0;
  return std::isnan(value) ? kQuietNan : static_cast<uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

}  // namespace

void ToFloat(const TensorView& stored, int64_t first, std::span<float> values) {
  const auto part = [&]<class T>(T) { return stored.As<T>().subspan(first, values.size()); };
  using enum DataType;
  switch (stored.type) {
    case kFloat32: CopyAll(part(float{}), values.begin()); return;
    case kFloat16: std::ranges::transform(part(uint16_t{}), values.begin(), fp16_ieee_to_fp32_value); return;
    case kBFloat16: std::ranges::transform(part(uint16_t{}), values.begin(), FromBFloat16); return;
    case kInt8: return DequantizeFrom<int8_t>(stored, first, values);
    case kUInt8: return DequantizeFrom<uint8_t>(stored, first, values);
    case kInt16: return DequantizeFrom<int16_t>(stored, first, values);
    case kInt4: return DequantizeInt4(stored, first, values);
    default: return DequantizeAnyInteger(stored, first, values);
  }
}

void FromFloat(std::span<const float> values, const MutableTensorView& stored, int64_t first) {
  const auto start = [&]<class T>(T) { return stored.As<T>().begin() + first; };
  using enum DataType;
  switch (stored.type) {
    case kFloat32: CopyAll(values, start(float{})); return;
    case kFloat16: std::ranges::transform(values, start(uint16_t{}), fp16_ieee_from_fp32_value); return;
    case kBFloat16: std::ranges::transform(values, start(uint16_t{}), ToBFloat16); return;
    case kInt8: return QuantizeTo<int8_t>(values, stored, first);
    case kUInt8: return QuantizeTo<uint8_t>(values, stored, first);
    case kInt16: return QuantizeTo<int16_t>(values, stored, first);
    case kInt32: return QuantizeToInt32(values, stored, first);
    default: return QuantizeToPacked(values, stored, first);
  }
}

void RequantizeToInt32(const TensorView& input, const MutableTensorView& output, int64_t first, int64_t count) {
  std::array<double, 512> buffer;
  for (int64_t start = first; start < first + count; start += std::ssize(buffer)) {
    const std::span<double> values = std::span(buffer).first(std::min(std::ssize(buffer), first + count - start));
    DequantizeAnyInteger(input, start, values);
    QuantizeToInt32<double>(values, output, start);
  }
}

}  // namespace tenon
