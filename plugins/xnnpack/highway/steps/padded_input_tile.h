// The padded input pixels for a few rows of a convolution's output. GEMM reads each window from it in segments, so a
// pixel is copied about once, where im2col copies it once for each tap.
#pragma once

#include "steps/layer.h"

namespace tenon::xnnpack {

class PaddedInputTile {
 public:
  // The outputs that are computed from one tile.
  struct OutputRange {
    int64_t first;  // Among the pixels of the batch.
    int64_t lines, positions;
    int64_t values;  // In the tile.
  };

  // `value_bytes` is the size of a value in the GEMM's packed format.
  void Resize(const Geometry& geometry, int64_t value_bytes, int64_t workers);

  int64_t max_value_count() const { return CountInputRows(lines_) * row_values_; }
  // In bytes: between horizontally and vertically adjacent windows, and to each segment of a window.
  int64_t position_stride() const { return position_stride_; }
  int64_t line_stride() const { return line_stride_; }
  std::span<const int64_t> segment_offsets() const { return segment_offsets_; }

  // In these two, `geometry` may be a tile of the one passed to Resize.
  int64_t CountTiles(const Geometry& geometry) const;
  OutputRange Copy(const Geometry& geometry, const void* images, int64_t index, std::byte* to) const;

 private:
  int64_t CountInputRows(int64_t lines) const {
    return ((lines - 1) * rows_.stride + rows_.effective_filter_size() - 1) / row_step_ + 1;
  }

  WindowAxis rows_;
  int64_t lines_ = 0, positions_ = 0, tile_column_count_ = 0;  // Tiles for each output row.
  int64_t width_ = 0, row_values_ = 0;
  int64_t row_step_ = 1;  // In image rows. A tile for one output row omits those that dilation skips.
  int64_t position_stride_ = 0, line_stride_ = 0;
  std::vector<int64_t> segment_offsets_;
};

}  // namespace tenon::xnnpack
