#include "core/ops/support/gemm.h"

#include <gtest/gtest.h>

#include <vector>

namespace tenon {
namespace {

// Small integers, so that every order of summing gives exactly the same result.
std::vector<float> MakeSmallIntegers(int64_t count) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(i * i % 11 - 5);
  return values;
}

void ExpectGemm(ThreadPool& threads, const Matrix& left, const Matrix& right) {
  const int64_t stride = right.columns + 1;  // The extra column must stay as it is.
  std::vector<float> expected = MakeSmallIntegers(left.rows * stride);
  std::vector<float> sums = expected;
  for (int64_t row = 0; row < left.rows; ++row) {
    for (int64_t column = 0; column < right.columns; ++column) {
      for (int64_t k = 0; k < left.columns; ++k) {
        expected[row * stride + column] += left.data[row * left.row_stride + k * left.column_stride] *
                                           right.data[k * right.row_stride + column * right.column_stride];
      }
    }
  }
  AccumulateGemm(threads, left, right, sums.data(), stride);
  EXPECT_EQ(sums, expected) << left.rows << " by " << left.columns << " by " << right.columns;
}

TEST(Gemm, MatchesNaiveResultAtBlockBoundaries) {
  ThreadPool threads(2);
  for (const int64_t rows : {1, 7, 247}) {
    for (const int64_t depth : {0, 3, 259}) {
      for (const int64_t columns : {1, 16, 35}) {
        const std::vector<float> a = MakeSmallIntegers(rows * depth);
        const std::vector<float> b = MakeSmallIntegers(depth * columns);
        const Matrix row_major = {a.data(), rows, depth};
        const Matrix column_major = Matrix{a.data(), depth, rows}.Transposed();
        for (const Matrix& left : {row_major, column_major}) {
          ExpectGemm(threads, left, {b.data(), depth, columns});
          ExpectGemm(threads, left, Matrix{b.data(), columns, depth}.Transposed());
        }
      }
    }
  }
}

}  // namespace
}  // namespace tenon
