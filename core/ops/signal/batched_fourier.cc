// Instantiates KISS FFT's class template on a vector type. Debian does not package the library's own SIMD build.
#include "core/ops/signal/batched_fourier.h"

#include <algorithm>
#include <array>
#include <bit>
#include <kissfft.hh>
#include <optional>

#include "core/base/memory.h"

namespace tenon::ops {
namespace {

// One value of each sequence. The conversions serve the twiddle factors, which are equal in all lanes.
struct FftLanes {
  using Vector = float __attribute__((vector_size(kFftBatchSize * sizeof(float))));

  FftLanes(float value = 0) : values(Vector{} + value) {}
  explicit FftLanes(Vector vector) : values(vector) {}
  operator float() const { return values[0]; }

  FftLanes operator-() const { return FftLanes(-values); }
  FftLanes operator+(FftLanes other) const { return FftLanes(values + other.values); }
  FftLanes operator-(FftLanes other) const { return FftLanes(values - other.values); }
  FftLanes operator*(FftLanes other) const { return FftLanes(values * other.values); }
  FftLanes operator*(float factor) const { return FftLanes(values * factor); }
  FftLanes& operator+=(FftLanes other) { return *this = *this + other; }
  FftLanes& operator-=(FftLanes other) { return *this = *this - other; }
  FftLanes& operator*=(FftLanes other) { return *this = *this * other; }

  Vector values;
};

using ComplexLanes = std::complex<FftLanes>;

struct BatchedTransform {
  std::optional<kissfft<FftLanes>> plan;
  ComplexLanes *input = nullptr, *output = nullptr;
  HostBuffer memory;
};

// For `length` complex values. Made on first use, and kept.
Result<const BatchedTransform*> GetOrCreateBatchedTransform(int length) {
  thread_local std::array<BatchedTransform, std::bit_width(unsigned{kMaxBatchedFftLength})> transforms;
  BatchedTransform& transform = transforms[std::countr_zero(static_cast<unsigned>(length))];
  if (transform.plan) return &transform;
  TENON_TRY(transform.memory.Reserve(2 * length * sizeof(ComplexLanes)));
  transform.input = reinterpret_cast<ComplexLanes*>(transform.memory.data());
  transform.output = transform.input + length;
  try {
    transform.plan.emplace(length, /*inverse=*/false);
  } catch (const std::bad_alloc&) {  // This may be a worker thread, which must not throw.
    return MakeError(ErrorCode::kOutOfMemory, "not enough memory for an FFT of length {}", length);
  }
  return &transform;
}

std::complex<float> GetLane(const ComplexLanes& value, int64_t lane) {
  return {value.real().values[lane], value.imag().values[lane]};
}

}  // namespace

Status ComputeBatchedRealFfts(const RealSequences& sequences, int length, std::complex<float>* bins) {
  const int half_length = length / 2;
  TENON_ASSIGN(const BatchedTransform* transform, GetOrCreateBatchedTransform(half_length));
  auto* const samples = reinterpret_cast<FftLanes*>(transform->input);
  const int64_t size = std::min<int64_t>(sequences.size, length);
  std::fill(samples + size, samples + length, FftLanes());
  for (int64_t first = 0; first < sequences.count; first += kFftBatchSize) {
    const int64_t lane_count = std::min(kFftBatchSize, sequences.count - first);
    std::array<const float*, kFftBatchSize> rows;
    for (int64_t lane = 0; lane < kFftBatchSize; ++lane)
      rows[lane] = sequences.data + (first + std::min(lane, lane_count - 1)) * sequences.stride;
    for (int64_t i = 0; i < size; ++i)
      samples[i].values = FftLanes::Vector{rows[0][i], rows[1][i], rows[2][i], rows[3][i]};
    transform->plan->transform_real(samples, transform->output);
    for (int64_t lane = 0; lane < lane_count; ++lane, bins += half_length + 1) {
      for (int i = 0; i < half_length; ++i) bins[i] = GetLane(transform->output[i], lane);
      // The library packs the first and last bins, which are both real, into one value.
      bins[half_length] = bins[0].imag();
      bins[0].imag(0);
    }
  }
  return {};
}

Status ComputeBatchedColumnFfts(std::complex<float>* matrix, int length, int column_count) {
  TENON_ASSIGN(const BatchedTransform* transform, GetOrCreateBatchedTransform(length));
  for (int64_t first = 0; first < column_count; first += kFftBatchSize) {
    const int64_t lane_count = std::min(kFftBatchSize, column_count - first);
    for (int64_t row = 0; row < length; ++row) {
      FftLanes real, imaginary;
      for (int64_t lane = 0; lane < lane_count; ++lane) {
        real.values[lane] = matrix[row * column_count + first + lane].real();
        imaginary.values[lane] = matrix[row * column_count + first + lane].imag();
      }
      transform->input[row] = {real, imaginary};
    }
    transform->plan->transform(transform->input, transform->output);
    for (int64_t row = 0; row < length; ++row) {
      for (int64_t lane = 0; lane < lane_count; ++lane)
        matrix[row * column_count + first + lane] = GetLane(transform->output[row], lane);
    }
  }
  return {};
}

}  // namespace tenon::ops
