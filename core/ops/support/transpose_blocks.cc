#include "core/ops/support/transpose_blocks.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tenon {
namespace {

using Bytes = uint8_t __attribute__((vector_size(16)));
using Shorts = uint16_t __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));

// Alternates the lanes of `a` and `b`, from lane `kFirst` of each.
template <size_t kFirst, class Vector, size_t... kLanes>
Vector Interleave(Vector a, Vector b, std::index_sequence<kLanes...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (kFirst + kLanes / 2 + kLanes % 2 * sizeof...(kLanes))...);
}

// A perfect shuffle of the rows rotates the bits of each element's index by one; a transposition, by half of them.
template <class Vector, size_t kSide>
void TransposeBlock(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride) {
  Vector rows[kSide];
  Vector shuffled[kSide];
#pragma GCC unroll 16
  for (Vector& row : rows) std::memcpy(&row, from + (&row - rows) * from_stride, sizeof row);
#pragma GCC unroll 4
  for (size_t round = 1; round < kSide; round *= 2) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kSide / 2; ++i) {
      shuffled[2 * i] = Interleave<0>(rows[i], rows[i + kSide / 2], std::make_index_sequence<kSide>());
      shuffled[2 * i + 1] = Interleave<kSide / 2>(rows[i], rows[i + kSide / 2], std::make_index_sequence<kSide>());
    }
    std::memcpy(rows, shuffled, sizeof rows);
  }
#pragma GCC unroll 16
  for (const Vector& row : rows) std::memcpy(to + (&row - rows) * to_stride, &row, sizeof row);
}

// A partial last block is shifted back to overlap the previous one.
template <class Vector, int64_t kSide>
void TransposeWith(const Transposition matrix) {
  constexpr int64_t kElementBytes = sizeof(Vector) / kSide;
  constexpr int64_t kStrip = 128;  // Source rows whose current cache lines stay cached.
  for (int64_t strip = 0; strip < matrix.columns; strip += kStrip) {
    const int64_t strip_end = std::min(strip + kStrip, matrix.columns);
    for (int64_t i = 0; i < matrix.rows; i += kSide) {
      const int64_t row = std::min(i, matrix.rows - kSide);
      for (int64_t j = strip; j < strip_end; j += kSide) {
        const int64_t column = std::min(j, matrix.columns - kSide);
        TransposeBlock<Vector, kSide>(matrix.from + column * matrix.from_stride + row * kElementBytes,
                                      matrix.from_stride, matrix.to + row * matrix.to_stride + column * kElementBytes,
                                      matrix.to_stride);
      }
    }
  }
}

}  // namespace

void TransposeBlocks(const Transposition& matrix, int64_t element_bytes) {
  if (element_bytes == 1) return TransposeWith<Bytes, 16>(matrix);
  if (element_bytes == 2) return TransposeWith<Shorts, 8>(matrix);
  TransposeWith<Words, 4>(matrix);
}

}  // namespace tenon
