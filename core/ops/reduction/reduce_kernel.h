// Reduction along a set of axes.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>

#include "core/ops/kernel_context.h"
#include "core/ops/support/simd_dispatch.h"

namespace tenon::ops {

// This many consecutive narrow rows are processed as one wide row, which fills whole SIMD vectors.
inline constexpr int64_t kMergedRows = 16;

// Independent accumulators let the compiler vectorise without reordering anything itself. Integers need none.
template <class Function, class T>
[[gnu::always_inline]] inline T ReduceRow(const T* values, int64_t count) {
  constexpr int kLanes = 32;
  const Function function;
  T result = Function::template Identity<T>();
  int64_t i = 0;
  if (!std::integral<T> && count >= 2 * kLanes) {
    std::array<T, kLanes> lanes;
    lanes.fill(result);
    for (; i + kLanes <= count; i += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = function(lanes[lane], values[i + lane]);
    }
    for (const T lane : lanes) result = function(result, lane);
  }
  for (; i < count; ++i) result = function(result, values[i]);
  return result;
}

// Combines `rows` rows, which start `stride` elements apart, column by column. With a stride of 1, each
// column is contiguous, and the next one follows it.
using ReduceKernel = void (*)(const std::byte* input, int64_t rows, int64_t stride, int64_t columns, std::byte* output);

template <class Function, class T>
[[gnu::always_inline]] inline void ReduceTyped(const T* values, int64_t rows, int64_t stride, int64_t columns,
                                               T* results) {
  if (stride == 1) {
    for (int64_t i = 0; i < columns; ++i) results[i] = ReduceRow<Function>(values + i * rows, rows);
    return;
  }
  const Function function;
  const auto reduce_rows = [&](const T* from, int64_t count, int64_t step, int64_t width, T* __restrict to) {
    for (int64_t row = 0; row < count; ++row) {
      for (int64_t i = 0; i < width; ++i) to[i] = function(to[i], from[row * step + i]);
    }
  };
  const int64_t merged_rows =
      columns == stride && columns < kMergedRows && rows >= 2 * kMergedRows ? rows / kMergedRows : 0;
  if (merged_rows == 0) {
    std::copy_n(values, columns, results);
    return reduce_rows(values + stride, rows - 1, stride, columns, results);
  }
  std::array<T, kMergedRows * kMergedRows> merged;
  const int64_t width = kMergedRows * columns;
  std::copy_n(values, width, merged.begin());
  reduce_rows(values + width, merged_rows - 1, width, width, merged.data());
  std::copy_n(merged.begin(), columns, results);
  reduce_rows(merged.data() + columns, kMergedRows - 1, columns, columns, results);
  reduce_rows(values + merged_rows * width, rows % kMergedRows, columns, columns, results);
}

template <class Function, class T>
void ReduceColumns(const std::byte* input, int64_t rows, int64_t stride, int64_t columns, std::byte* output) {
  DispatchSimd([=] {
    ReduceTyped<Function>(reinterpret_cast<const T*>(input), rows, stride, columns, reinterpret_cast<T*>(output));
  });
}

// Reduces a non-empty tensor along the sorted `axes`. Long axes are reduced hierarchically in fixed-size blocks,
// which keeps float sums accurate, and the same for any number of threads.
Status ReduceAxes(KernelContext& op, const TensorView& input, ExtentsView axes, ReduceKernel kernel, std::byte* output);

}  // namespace tenon::ops
