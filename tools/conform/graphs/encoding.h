// Encodings (data type and quantization) of a graph, and random tensors in each.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "core/graph/graph.h"
#include "core/ops/type_set.h"
#include "tools/conform/graphs/random.h"

namespace tenon::conform {

struct ElementType {
  DataType type = DataType::kFloat32;
  bool quantized = false;

  // "int8", "uint8" and "int16" are quantized. Their short forms, such as "i8", are unquantized integers.
  static ElementType FromName(std::string_view name);
  TypeSet set() const { return quantized ? TypeSet::Quantized(type) : TypeSet::Unquantized(type); }
};

enum class Scales : uint8_t { kPerTensor, kPerChannel, kPerBlock };
inline constexpr int kBlockSize = 32;

struct Encoding {
  std::string_view name;
  ElementType data;
  ElementType weights = data;
  Scales weight_scales = Scales::kPerTensor;

  bool needs_weights() const { return weights.type != data.type || weight_scales != Scales::kPerTensor; }
};

std::span<const Encoding> GetEncodings();
const Encoding& GetEncoding(std::string_view name);

// Inclusive.
struct Range {
  float low = 0;
  float high = 0;
};

// The value range unless the graph text specifies one. It exceeds both bounds of every activation.
Range GetDefaultRange(ElementType type);
std::shared_ptr<const Quantization> MakeQuantization(DataType type, Range range);
// For weights of that shape, with `axis` their output channels.
std::shared_ptr<const Quantization> MakeWeightQuantization(const Encoding& encoding, ExtentsView shape, int axis,
                                                           std::span<const float> values);

// Holds real numbers, as opposed to integers, booleans or complex numbers.
bool IsReal(const Tensor& tensor);
// Converts `values` to the tensor's storage type. A complex element takes two values.
SharedBytes StoreValues(const Tensor& tensor, ExtentsView shape, std::span<const float> values);
SharedBytes StoreIntegers(DataType type, std::span<const int64_t> values);
// With `is_low_precision`, each value is exactly representable in bfloat16 and float16.
std::vector<float> MakeRandomValues(const Tensor& tensor, ExtentsView shape, Range range, bool is_low_precision,
                                    Random& random);

}  // namespace tenon::conform
