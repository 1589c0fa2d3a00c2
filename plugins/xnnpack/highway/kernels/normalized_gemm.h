// Float GEMM with fewer multiplication instructions than one FMA for each product. Its arithmetics need operands of a
// known magnitude, so each row of the left operand and each column of the right one is scaled by its Euclidean norm.
// The error of a result is therefore relative to the product of those two norms.
#pragma once

#include "highway/kernels/kernels.h"

namespace tenon::xnnpack {

// `rows` rows of `columns` floats, which start `stride` floats apart.
struct FloatMatrix {
  const float* data;
  int64_t rows, columns, stride;
};

struct NormalizedGemmArguments {
  int64_t row_count, column_count, depth;
  const std::byte* rows;                  // From `encode_rows`.
  const std::byte* panels;                // From `encode_panels`.
  const float* column_factors = nullptr;  // If set, they multiply the sums before the epilogue.
};

struct NormalizedGemm {
  // A deeper row would have too few significant bits in int16.
  static constexpr int64_t kMaxDepth = 1 << 14;

  int64_t panel_width;  // Two vectors.
  int64_t tile_rows;    // `multiply` is fastest on multiples of this.
  int64_t value_bytes;

  // Each encodes an operand times `depth_scales`, which has a factor for each index of the depth. The two operands'
  // factors are reciprocals, so they cancel in the product.
  //
  // Writes GetRowBytes(left.columns, left.rows) bytes. NaN and infinity reach the same outputs as in a direct sum.
  void (*encode_rows)(const FloatMatrix& left, const float* depth_scales, std::byte* rows);
  // Writes GetPanelBytes(right.rows, right.columns) bytes. It reads whole vectors of each row, whose scaled values must
  // be finite and below 2^50.
  void (*encode_panels)(const FloatMatrix& right, const float* depth_scales, std::byte* panels);
  void (*multiply)(const NormalizedGemmArguments& arguments, const Epilogue& epilogue);
  // Raises each of `magnitudes`, which has capacity for whole vectors, to the magnitude of that column of `row`.
  // Returns the number of values of equal magnitude that would have the same L1 and L2 norms as `row`, or NaN if the L2
  // norm is not finite.
  float (*measure_row)(const float* row, int64_t count, float* magnitudes);

  // A row or a column is whole vectors of 4-byte words. Each tile of rows and each panel also has a header.
  constexpr int64_t GetWordCount(int64_t depth) const {
    const int64_t vector_bytes = 2 * panel_width;
    return (depth * value_bytes + vector_bytes - 1) / vector_bytes * (vector_bytes / 4);
  }
  constexpr int64_t GetRowBytes(int64_t depth, int64_t rows) const {
    return (rows + tile_rows - 1) / tile_rows * 4 * (tile_rows * GetWordCount(depth) + 2 * panel_width);
  }
  constexpr int64_t GetPanelBytes(int64_t depth, int64_t columns) const {
    return (columns + panel_width - 1) / panel_width * panel_width * 4 * (GetWordCount(depth) + 2);
  }
};

// How one layer's operands are encoded.
struct NormalizedFormat {
  const NormalizedGemm* gemm = nullptr;  // Null if the layer has another format.
  const float* row_depth_scales = nullptr;
  const float* panel_depth_scales = nullptr;
};

// Each has the vector width of `kernels`, or is null if it would be no faster than them on this CPU.
//
// Rounds both operands to int16, with int32 sums. It is for reduced precision.
const NormalizedGemm* FindInt16Gemm(const Kernels& kernels);
// Computes half of the products by Winograd's inner product, in float32. It is within the default precision.
const NormalizedGemm* FindInnerProductGemm(const Kernels& kernels);

}  // namespace tenon::xnnpack
