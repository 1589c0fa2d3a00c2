#include "core/ops/signal/fourier.h"

#include <kiss_fftr.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/base/copy.h"
#include "core/base/memory.h"
#include "core/ops/signal/batched_fourier.h"

namespace tenon::ops {
namespace {

// An FFT plan and a buffer for one transform. Plans hold working memory too, so each thread has its own.
template <class Plan>
struct Transform {
  Plan plan = nullptr;
  std::span<kiss_fft_cpx> buffer;
  HostBuffer memory;
};

// Made on first use, and kept. Lengths are powers of two, so all the others take no more memory than the longest.
template <class Plan>
Result<Transform<Plan>*> GetOrCreateTransform(int length, Plan (*allocate)(int, int, void*, size_t*)) {
  thread_local std::array<Transform<Plan>, 32> transforms;
  Transform<Plan>& transform = transforms[std::countr_zero(static_cast<unsigned>(length))];
  if (transform.plan) return &transform;
  size_t plan_bytes = 0;
  allocate(length, /*inverse=*/0, nullptr, &plan_bytes);
  const size_t buffer_bytes = length * sizeof(kiss_fft_cpx);
  TENON_TRY(transform.memory.Reserve(buffer_bytes + plan_bytes));
  transform.buffer = {reinterpret_cast<kiss_fft_cpx*>(transform.memory.data()), static_cast<size_t>(length)};
  transform.plan = allocate(length, /*inverse=*/0, transform.memory.data() + buffer_bytes, &plan_bytes);
  return &transform;
}

Status ComputeRealFft(std::span<const float> values, int length, std::complex<float>* bins) {
  if (length == 1) {  // The library takes even lengths only.
    *bins = values.empty() ? 0 : values[0];
    return {};
  }
  TENON_ASSIGN(const auto* transform, GetOrCreateTransform(length, kiss_fftr_alloc));
  if (std::ssize(values) < length) {
    const std::span<float> padded(reinterpret_cast<float*>(transform->buffer.data()), length);
    std::fill(CopyAll(values, padded.begin()), padded.end(), 0.0F);
    values = padded;
  }
  kiss_fftr(transform->plan, values.data(), reinterpret_cast<kiss_fft_cpx*>(bins));
  return {};
}

Status ComputeStridedFft(std::complex<float>* values, int length, int stride) {
  TENON_ASSIGN(const auto* transform, GetOrCreateTransform(length, kiss_fft_alloc));
  auto* elements = reinterpret_cast<kiss_fft_cpx*>(values);
  kiss_fft_stride(transform->plan, elements, transform->buffer.data(), stride);
  for (int64_t i = 0; i < length; ++i) elements[i * stride] = transform->buffer[i];
  return {};
}

}  // namespace

Status ComputeRealFfts(const RealSequences& sequences, int length, std::complex<float>* bins) {
  if (length >= 4 && length <= kMaxBatchedFftLength) return ComputeBatchedRealFfts(sequences, length, bins);
  for (int64_t i = 0; i < sequences.count; ++i, bins += length / 2 + 1)
    TENON_TRY(ComputeRealFft(std::span(sequences.data + i * sequences.stride, sequences.size), length, bins));
  return {};
}

Status ComputeColumnFfts(std::complex<float>* matrix, int length, int column_count) {
  if (length == 1) return {};
  if (length <= kMaxBatchedFftLength) return ComputeBatchedColumnFfts(matrix, length, column_count);
  for (int column = 0; column < column_count; ++column)
    TENON_TRY(ComputeStridedFft(matrix + column, length, column_count));
  return {};
}

}  // namespace tenon::ops
