// Conversion between float32 and the quantized and 16-bit formats. All quantization arithmetic is here.
#pragma once

#include <span>

#include "core/graph/tensor_view.h"

namespace tenon {

// Reads `values.size()` elements, starting at element `first`. Integers without quantization keep their values.
void ToFloat(const TensorView& stored, int64_t first, std::span<float> values);

// The reverse. It rounds to nearest, ties away from zero, and saturates; a NaN becomes the zero point.
// For a packed type, `first` must fall on a byte.
void FromFloat(std::span<const float> values, const MutableTensorView& stored, int64_t first);

// Requantizes `count` elements of an integer tensor, from element `first`, in double: float32 has only 24 bits.
void RequantizeToInt32(const TensorView& input, const MutableTensorView& output, int64_t first, int64_t count);

}  // namespace tenon
