// The reference GEMM (matrix product), used by convolutions, FULLY_CONNECTED, BATCH_MATMUL and recurrent cells.
#pragma once

#include <cstdint>
#include <span>

#include "core/base/thread_pool.h"

namespace tenon {

// A non-owning view. Strides are in elements.
struct Matrix {
  const float* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride = columns;
  int64_t column_stride = 1;

  Matrix Transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix Rows(int64_t first, int64_t count) const {
    return {data + first * row_stride, count, columns, row_stride, column_stride};
  }
  Matrix Columns(int64_t first, int64_t count) const { return Transposed().Rows(first, count).Transposed(); }
};

// Adds left times right to `sums`, whose rows are `sums_stride` apart. The result is the same on any number of threads.
void AccumulateGemm(ThreadPool& threads, const Matrix& left, const Matrix& right, float* sums, int64_t sums_stride);

// Initializes `sums` by repeating `row`, or with zeros if `row` is empty.
void FillRows(std::span<const float> row, std::span<float> sums);

}  // namespace tenon
