#include "arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

// The compiler vectorizes these loops once for each instruction set, and the loader picks one.
#if defined(__x86_64__)
#define TENON_VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define TENON_VECTORIZED
#endif

namespace tenon::onednn {
namespace {

// Rounds to bfloat16, but leaves alone what would overflow, and keeps NaN.
uint32_t RoundToBfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  return (magnitude < 0x7f7f8000 ? bits + 0x8000 : magnitude > 0x7f800000 ? bits | 0x400000 : bits) & 0xffff0000;
}

void CopyFloats(const void* from, int64_t count, void* to, int64_t /*stride*/) { std::memcpy(to, from, 4 * count); }

void CopyBytes(const void* from, int64_t count, void* to, int64_t /*stride*/) { std::memcpy(to, from, count); }

TENON_VECTORIZED void OffsetBytes(const void* from, int64_t count, void* to, int64_t /*stride*/) {
  for (int64_t i = 0; i < count; ++i) static_cast<uint8_t*>(to)[i] = static_cast<const uint8_t*>(from)[i] ^ 0x80;
}

TENON_VECTORIZED void RoundFloats(const void* from, int64_t count, void* to, int64_t /*stride*/) {
  for (int64_t i = 0; i < count; ++i)
    static_cast<uint16_t*>(to)[i] = RoundToBfloat16(static_cast<const float*>(from)[i]) >> 16;
}

// An infinity goes into `high` alone: times a low half of the other sign, it would make NaN.
TENON_VECTORIZED void SplitFloats(const float* from, int64_t count, uint16_t* __restrict high,
                                  uint16_t* __restrict high_again, uint16_t* __restrict low) {
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t rounded = RoundToBfloat16(from[i]), if_finite = std::abs(from[i]) < INFINITY ? ~0u : 0;
    high[i] = rounded >> 16;
    high_again[i] = (rounded & if_finite) >> 16;
    low[i] = (RoundToBfloat16(from[i] - std::bit_cast<float>(rounded)) & if_finite) >> 16;
  }
}

void SplitLeft(const void* from, int64_t count, void* to, int64_t stride) {
  auto* const terms = static_cast<uint16_t*>(to);
  SplitFloats(static_cast<const float*>(from), count, terms, terms + stride, terms + 2 * stride);
}

void SplitWeights(const void* from, int64_t count, void* to, int64_t stride) {
  auto* const terms = static_cast<uint16_t*>(to);
  SplitFloats(static_cast<const float*>(from), count, terms, terms + 2 * stride, terms + stride);
}

TENON_VECTORIZED void AddAndClamp(const float* sums, int64_t count, Epilogue epilogue, float* to) {
  for (int64_t i = 0; i < count; ++i)
    to[i] = std::min(std::max(sums[i] + epilogue.bias[i], epilogue.min), epilogue.max);
}

TENON_VECTORIZED void Requantize(const int32_t* sums, int64_t count, Epilogue epilogue, int8_t* __restrict to) {
  for (int64_t i = 0; i < count; ++i) {
    const float steps = static_cast<float>(sums[i] + epilogue.offsets[i]) * epilogue.scales[i] + epilogue.bias[i];
    to[i] = static_cast<int8_t>(std::nearbyint(std::min(std::max(steps, epilogue.min), epilogue.max)));
  }
}

TENON_VECTORIZED void AddWidened(const float* sums, int64_t count, double* totals) {
  for (int64_t i = 0; i < count; ++i) totals[i] += sums[i];
}

}  // namespace

const Arithmetic kFloat32 = {{dnnl_f32, dnnl_f32, dnnl_f32}, 1, 4, CopyFloats, CopyFloats, 384};
const Arithmetic kBfloat16 = {{dnnl_bf16, dnnl_bf16, dnnl_f32}, 1, 2, RoundFloats, RoundFloats};
const Arithmetic kSplitBfloat16 = {{dnnl_bf16, dnnl_bf16, dnnl_f32}, 3, 2, SplitLeft, SplitWeights, 1024};
const Arithmetic kInt8 = {{dnnl_u8, dnnl_s8, dnnl_s32}, 1, 1, OffsetBytes, CopyBytes};

void AddToTotals(const float* sums, int64_t count, double* totals) { AddWidened(sums, count, totals); }

void NarrowTotals(const double* totals, int64_t count, float* sums) {
  std::transform(totals, totals + count, sums, [](double total) { return static_cast<float>(total); });
}

void ApplyFloatEpilogue(const float* sums, int64_t count, const Epilogue& epilogue, float* to) {
  AddAndClamp(sums, count, epilogue, to);
}

void ApplyInt8Epilogue(const int32_t* sums, int64_t count, const Epilogue& epilogue, int8_t* to) {
  Requantize(sums, count, epilogue, to);
}

}  // namespace tenon::onednn
