// The limits that every shape must satisfy for kernels to index it safely.
#pragma once

#include "core/shape/shape.h"
#include "tenon/data_type.h"

namespace tenon {

// Is an extent undefined or over kMaxExtent, or could a product of some of them overflow?
bool IsTooLarge(const Shape& shape);

// False if the quantized axis provably differs from the number of per-channel scales. `quantization` may be null.
bool FitsQuantization(const Shape& shape, const Quantization* quantization);

}  // namespace tenon
