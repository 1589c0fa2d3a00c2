// Discrete Fourier transforms whose lengths are powers of two. They fail only for lack of memory.
#pragma once

#include <complex>
#include <cstdint>
#include <span>

#include "core/base/errors.h"

namespace tenon::ops {

// This many transforms run at once, one in each lane of a vector.
inline constexpr int64_t kFftBatchSize = 4;

// `count` sequences of `size` values, whose first values are `stride` apart.
struct RealSequences {
  const float* data;
  int64_t count, size, stride;
};

// Crops each sequence, or pads it with zeros, to `length`, and writes length / 2 + 1 bins for it.
Status ComputeRealFfts(const RealSequences& sequences, int length, std::complex<float>* bins);
// In place, on each column of a row-major matrix of `length` rows.
Status ComputeColumnFfts(std::complex<float>* matrix, int length, int column_count);

}  // namespace tenon::ops
