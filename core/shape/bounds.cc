#include "core/shape/bounds.h"

#include <algorithm>

#include "core/shape/polynomial.h"

namespace tenon {

bool IsTooLarge(const Shape& shape) {
  constexpr int64_t kMaxElementCount = int64_t{1} << 56;
  int64_t product = 1;
  for (const Dim& dim : shape) {
    if (!dim.is_constant()) continue;
    if (dim.is_undefined() || dim.value() > kMaxExtent) return true;
    // Zero extents count as 1, because the strides of an empty tensor must not overflow either.
    product = CheckedMultiply(product, std::max<int64_t>(dim.value(), 1));
  }
  return product == Dim::kUndefined || product > kMaxElementCount;
}

bool FitsQuantization(const Shape& shape, const Quantization* quantization) {
  if (!quantization || quantization->per_tensor() || quantization->block_size > 0) return true;
  return quantization->axis < std::ssize(shape) &&
         !ProvablyDifferent(shape[quantization->axis], std::ssize(quantization->scales));
}

}  // namespace tenon
