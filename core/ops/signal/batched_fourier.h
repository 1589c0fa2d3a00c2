// The transforms of fourier.h, on kFftBatchSize sequences at once.
#pragma once

#include "core/ops/signal/fourier.h"

namespace tenon::ops {

// Bounds each thread's twiddle factors, which the library allocates outside the memory limit.
inline constexpr int kMaxBatchedFftLength = 8192;

// `length` is at least 4.
Status ComputeBatchedRealFfts(const RealSequences& sequences, int length, std::complex<float>* bins);
// `length` is at least 2.
Status ComputeBatchedColumnFfts(std::complex<float>* matrix, int length, int column_count);

}  // namespace tenon::ops
