#include "tools/conform/graphs/encoding.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/ops/quantization.h"
#include "tools/conform/graphs/value_or_throw.h"

namespace tenon::conform {
namespace {

using enum DataType;

constexpr ElementType kFloatElement = {kFloat32};
constexpr ElementType kQ4 = {kInt4, true};
constexpr ElementType kQ8 = {kInt8, true};

constexpr Encoding kEncodings[] = {
    {"float32", kFloatElement},
    {"int8", kQ8},
    {"uint8", {kUInt8, true}},
    {"int16", {kInt16, true}},
    {"float16", {kFloat16}},
    {"int32", {kInt32}},
    {"int64", {kInt64}},
    {"bool", {kBool}},
    {"per-channel", kQ8, kQ8, Scales::kPerChannel},
    {"int16-per-channel", {kInt16, true}, kQ8, Scales::kPerChannel},
    {"int4", kQ8, kQ4, Scales::kPerChannel},
    {"float16-weights", kFloatElement, {kFloat16}},
    {"dynamic-range", kFloatElement, kQ8},
    {"dynamic-per-channel", kFloatElement, kQ8, Scales::kPerChannel},
    {"dynamic-int4", kFloatElement, kQ4, Scales::kPerChannel},
    {"blockwise", kFloatElement, kQ4, Scales::kPerBlock},
};

float GetMaxQuantizedValue(DataType type) { return static_cast<float>((1 << (BitsOf(type) - 1)) - 1); }

float RoundToSignificantBits(float value, int bits) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return std::ldexp(std::round(std::ldexp(fraction, bits)), exponent - bits);
}

}  // namespace

ElementType ElementType::FromName(std::string_view name) {
  return {DataTypeNamed(name).value(), name == "int8" || name == "uint8" || name == "int16"};
}

std::span<const Encoding> GetEncodings() { return kEncodings; }

const Encoding& GetEncoding(std::string_view name) {
  const Encoding* found = std::ranges::find(kEncodings, name, &Encoding::name);
  if (found == std::end(kEncodings)) throw std::runtime_error("no encoding is named " + std::string(name));
  return *found;
}

Range GetDefaultRange(ElementType type) {
  if (type.type == kBool) return {0, 1};
  if ((kU8 | kU16 | kU32 | kU64).Contains(type.set())) return {0, 100};
  return kIntegers.Contains(type.set()) ? Range{-60, 60} : Range{-6, 8};
}

std::shared_ptr<const Quantization> MakeQuantization(DataType type, Range range) {
  constexpr float kMinRangeWidth = 0.01F;
  const float low = std::min(range.low, 0.0F);
  const float high = std::max(range.high, low + kMinRangeWidth);
  if (type == kInt16) {
    return std::make_shared<const Quantization>(Quantization{{std::max(-low, high) / GetMaxQuantizedValue(type)}, {0}});
  }
  const float scale = (std::max(high, 0.0F) - low) / 255;
  const int32_t zero_point = static_cast<int32_t>(std::lround(-low / scale)) - (type == kInt8 ? 128 : 0);
  return std::make_shared<const Quantization>(Quantization{{scale}, {zero_point}});
}

std::shared_ptr<const Quantization> MakeWeightQuantization(const Encoding& encoding, ExtentsView shape, int axis,
                                                           std::span<const float> values) {
  if (encoding.weights.type == kUInt8) {
    const auto [low, high] = std::ranges::minmax(values);
    return MakeQuantization(kUInt8, {low, 1.2F * high});  // Asymmetric, so that the zero point is not 128.
  }
  Quantization quantization;
  int64_t run = std::ssize(values);
  int64_t count = 1;
  if (encoding.weight_scales == Scales::kPerChannel) {
    quantization.axis = axis;
    run = ElementCount(shape.subspan(axis + 1));
    count = shape[axis];
  } else if (encoding.weight_scales == Scales::kPerBlock) {
    run = quantization.block_size = kBlockSize;
    count = std::ssize(values) / kBlockSize;
  }
  quantization.scales.resize(count, 1e-4F);
  quantization.zero_points.resize(count);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    float& scale = quantization.scales[i / run % count];
    scale = std::max(scale, std::abs(values[i]) / GetMaxQuantizedValue(encoding.weights.type));
  }
  if (encoding.weight_scales == Scales::kPerBlock) {
    for (float& scale : quantization.scales)
      scale = RoundToSignificantBits(scale, 11);  // Files store these as float16.
  }
  return std::make_shared<const Quantization>(std::move(quantization));
}

bool IsReal(const Tensor& tensor) { return (kRealTypes | kPackedQuantized).Contains(tensor); }

SharedBytes StoreIntegers(DataType type, std::span<const int64_t> values) {
  const size_t width = BytesOf(type, 1);
  std::vector<std::byte> bytes(values.size() * width);
  for (size_t i = 0; i < values.size(); ++i) std::memcpy(&bytes[i * width], &values[i], width);  // Little-endian.
  return ValueOrThrow(SharedBytes::CopyFrom(bytes));
}

SharedBytes StoreValues(const Tensor& tensor, ExtentsView shape, std::span<const float> values) {
  if (tensor.type == kComplex64) return ValueOrThrow(SharedBytes::CopyFrom(std::as_bytes(values)));
  if (!IsReal(tensor)) return StoreIntegers(tensor.type, std::vector<int64_t>(values.begin(), values.end()));
  MutableTensorView view = {tensor.type, shape, nullptr, tensor.quantization.get()};
  HostBuffer block;
  ThrowIfError(block.Reserve(view.bytes()));
  view.data = block.data();
  FromFloat(values, view, 0);
  return {block, view.bytes()};
}

std::vector<float> MakeRandomValues(const Tensor& tensor, ExtentsView shape, Range range, bool is_low_precision,
                                    Random& random) {
  const bool is_complex = tensor.type == kComplex64;
  const bool is_integer = !is_complex && !IsReal(tensor);
  std::vector<float> values(ElementCount(shape) * (is_complex ? 2 : 1));
  for (float& value : values) {
    value = is_integer
                ? range.low + static_cast<float>(random.NextBelow(static_cast<size_t>(range.high - range.low) + 1))
                : random.NextInRange(range.low, range.high);
    if (is_low_precision && !is_integer) value = RoundToSignificantBits(value, 8);
  }
  return values;
}

}  // namespace tenon::conform
