#include "core/ops/support/gemm.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/copy.h"
#include "core/ops/support/simd_dispatch.h"

namespace tenon {
namespace {

constexpr int64_t kLanes = 8;
using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

// A tile of sums fills 12 of AVX2's 16 registers, and a panel of the right matrix half of the first-level cache.
constexpr int64_t kTileRows = 6;
constexpr int64_t kPanelColumns = 2 * kLanes;
constexpr int64_t kPanelDepth = 256;
constexpr int64_t kBlockRows = 40 * kTileRows;

// A float32 sum's rounding error grows with its number of sequential additions. So each register sums about
// kPanelDepth terms, up to kMaxFloatDepth terms are summed in float32, and deeper products are totalled in double.
constexpr int64_t kDotProductDepth = kPanelDepth * kLanes;
constexpr int64_t kMaxFloatDepth = 64 * kPanelDepth;

using Panel = std::array<std::array<Vector, 2>, kPanelDepth>;

// Some rows of the left matrix, some columns of the right one, and their sums.
struct Block {
  Matrix left;
  Matrix right;
  float* sums;
  int64_t sums_stride;
};

// Calls `body(first, count)` for the fewest equal chunks of at most `max_count` that cover [0, total).
template <class Body>
[[gnu::always_inline]] inline void ForEachEqualChunk(int64_t total, int64_t max_count, const Body& body) {
  for (int64_t first = 0, remaining_chunks = (total + max_count - 1) / max_count; remaining_chunks > 0;
       --remaining_chunks) {
    const int64_t count = remaining_chunks == 1 ? total - first : (total - first) / remaining_chunks;
    body(first, count);
    first += count;
  }
}

[[gnu::always_inline]] inline void Pack(const Matrix& right, int64_t first, int64_t depth, Panel& panel) {
  for (int64_t k = 0; k < depth; ++k) {
    const float* source = right.data + (first + k) * right.row_stride;
    std::array<float, kPanelColumns> row = {};
    if (right.columns == kPanelColumns) {
      for (int64_t column = 0; column < kPanelColumns; ++column) row[column] = source[column * right.column_stride];
    } else {
      for (int64_t column = 0; column < right.columns; ++column) row[column] = source[column * right.column_stride];
    }
    std::memcpy(&panel[k], &row, sizeof row);
  }
}

template <int64_t kRows>
[[gnu::always_inline]] inline void AddTile(const Block& block, int64_t row, int64_t first, int64_t depth,
                                           const Panel& panel) {
  const float* left = block.left.data + row * block.left.row_stride + first * block.left.column_stride;
  std::array<std::array<Vector, 2>, kRows> tile = {};
  for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 6
    for (int64_t i = 0; i < kRows; ++i) {
      const float factor = left[i * block.left.row_stride + k * block.left.column_stride];
      tile[i][0] += factor * panel[k][0];
      tile[i][1] += factor * panel[k][1];
    }
  }
#pragma GCC unroll 6
  for (int64_t i = 0; i < kRows; ++i) {
    std::array<float, kPanelColumns> values;
    std::memcpy(&values, &tile[i], sizeof values);
    float* sums = block.sums + (row + i) * block.sums_stride;
    for (int64_t column = 0; column < block.right.columns; ++column) sums[column] += values[column];
  }
}

[[gnu::always_inline]] inline void AddByPanels(const Block& block) {
  Panel panel;
  for (int64_t first = 0; first < block.left.columns; first += kPanelDepth) {
    const int64_t depth = std::min(kPanelDepth, block.left.columns - first);
    Pack(block.right, first, depth, panel);
    int64_t row = 0;
    for (; row + kTileRows <= block.left.rows; row += kTileRows) AddTile<kTileRows>(block, row, first, depth, panel);
    for (; row < block.left.rows; ++row) AddTile<1>(block, row, first, depth, panel);
  }
}

// Adds the dot products of one row with `kColumns` columns, each at least a vector long.
template <int64_t kColumns>
[[gnu::always_inline]] inline void AddDotProducts(const float* left, const Matrix& right, int64_t first, float* sums) {
  using Mask = int32_t __attribute__((vector_size(sizeof(Vector))));
  constexpr Mask kLaneNumbers = {0, 1, 2, 3, 4, 5, 6, 7};
  std::array<Vector, kColumns> parts = {};
  const auto for_each_product = [&](int64_t k, auto use) __attribute__((always_inline)) {
    Vector factors;
    std::memcpy(&factors, left + k, sizeof factors);
    for (int64_t i = 0; i < kColumns; ++i) {
      Vector column;
      std::memcpy(&column, right.data + (first + i) * right.column_stride + k, sizeof column);
      use(parts[i], factors, column);
    }
  };
  int64_t k = 0;
  for (; k + kLanes <= right.rows; k += kLanes) {
    for_each_product(k, [](Vector& part, const Vector& a, const Vector& b) { part += a * b; });
  }
  // The last vector overlaps the one before.
  const Mask is_new = kLaneNumbers >= static_cast<int32_t>(kLanes - (right.rows - k));
  for_each_product(right.rows - kLanes,
                   [&](Vector& part, const Vector& a, const Vector& b) { part = is_new ? part + a * b : part; });
  for (int64_t i = 0; i < kColumns; ++i) {
    const Vector& lanes = parts[i];
    sums[first + i] +=
        ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
  }
}

template <int64_t kColumns>
[[gnu::always_inline]] inline void AddChunkedDotProducts(const float* left, const Matrix& right, int64_t column,
                                                         float* sums) {
  ForEachEqualChunk(right.rows, kDotProductDepth, [&](int64_t first, int64_t depth) __attribute__((always_inline)) {
    AddDotProducts<kColumns>(left + first, right.Rows(first, depth), column, sums);
  });
}

// For too few rows or columns to amortize packing. Both factors must be contiguous along the summed axis.
[[gnu::always_inline]] inline void AddByDotProducts(const Block& block) {
  for (int64_t row = 0; row < block.left.rows; ++row) {
    const float* left = block.left.data + row * block.left.row_stride;
    float* sums = block.sums + row * block.sums_stride;
    int64_t column = 0;
    for (; column + 4 <= block.right.columns; column += 4) AddChunkedDotProducts<4>(left, block.right, column, sums);
    for (; column < block.right.columns; ++column) AddChunkedDotProducts<1>(left, block.right, column, sums);
  }
}

void AddBlock(const Block& block, bool by_dot_products) {
  // Compiled separately, because AddByPanels needs every vector register.
  if (by_dot_products) return DispatchSimd([=] { AddByDotProducts(block); });
  DispatchSimd([=] { AddByPanels(block); });
}

// For a depth above kMaxFloatDepth.
void AddDeepBlock(const Block& block, bool by_dot_products) {
  const int64_t columns = block.right.columns;
  const int64_t sum_count = block.left.rows * columns;
  std::array<float, kBlockRows * kPanelColumns> partial_sums;
  std::array<double, kBlockRows * kPanelColumns> totals;
  std::fill_n(totals.begin(), sum_count, 0.0);
  ForEachEqualChunk(block.left.columns, kMaxFloatDepth, [&](int64_t first, int64_t depth) {
    std::fill_n(partial_sums.begin(), sum_count, 0.0F);
    AddBlock({block.left.Columns(first, depth), block.right.Rows(first, depth), partial_sums.data(), columns},
             by_dot_products);
    for (int64_t i = 0; i < sum_count; ++i) totals[i] += partial_sums[i];
  });
  for (int64_t i = 0; i < sum_count; ++i)
    block.sums[i / columns * block.sums_stride + i % columns] += static_cast<float>(totals[i]);
}

}  // namespace

void AccumulateGemm(ThreadPool& threads, const Matrix& left, const Matrix& right, float* sums, int64_t sums_stride) {
  if (left.rows == 0 || left.columns == 0 || right.columns == 0) return;
  const bool is_thin = left.rows < kTileRows || right.columns == 1;
  const bool by_dot_products = is_thin && left.columns >= kLanes && left.column_stride == 1 && right.row_stride == 1;
  const int64_t width = by_dot_products ? 4 * kPanelColumns : kPanelColumns;
  const int64_t panels = (right.columns + width - 1) / width;
  const int64_t blocks = (left.rows + kBlockRows - 1) / kBlockRows * panels;
  const int64_t cost = std::min(left.rows, kBlockRows) * left.columns * width / kLanes;
  threads.ForRanges(blocks, cost, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t row = index / panels * kBlockRows;
      const int64_t column = index % panels * width;
      const Block block = {left.Rows(row, std::min(kBlockRows, left.rows - row)),
                           right.Columns(column, std::min(width, right.columns - column)),
                           sums + row * sums_stride + column, sums_stride};
      left.columns > kMaxFloatDepth ? AddDeepBlock(block, by_dot_products) : AddBlock(block, by_dot_products);
    }
  });
}

void FillRows(std::span<const float> row, std::span<float> sums) {
  if (row.empty()) {
    std::ranges::fill(sums, 0.0F);
    return;
  }
  for (size_t start = 0; start < sums.size(); start += row.size()) CopyAll(row, &sums[start]);
}

}  // namespace tenon
