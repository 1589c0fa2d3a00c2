#include "highway/steps/padded_input_tile.h"

namespace tenon::xnnpack {
namespace {

constexpr int64_t kMaxPositions = 192;
constexpr int64_t kTargetBytes = 32 << 10;

}  // namespace

void PaddedInputTile::Resize(const Geometry& geometry, int64_t value_bytes, int64_t workers) {
  const auto& [rows, columns] = geometry.window;
  const OutputGeometry& output_geometry = geometry.output;
  const int64_t pixel_bytes = geometry.images.channels * value_bytes;
  rows_ = rows;
  positions_ = std::min(
      output_geometry.width,
      RoundUp(CeilDiv(output_geometry.width, CeilDiv(output_geometry.width, kMaxPositions)), Kernels::kTileRows));
  tile_column_count_ = CeilDiv(output_geometry.width, positions_);
  width_ = (positions_ - 1) * columns.stride + columns.effective_filter_size();
  row_values_ = width_ * geometry.images.channels;

  const int64_t rows_that_fit = kTargetBytes / (width_ * pixel_bytes);
  const int64_t max_lines_per_task =
      std::min(output_geometry.height, CeilDiv(geometry.batch * output_geometry.height, 2 * workers - 1));
  lines_ = std::clamp<int64_t>((rows_that_fit - rows.effective_filter_size()) / rows.stride + 1, 1, max_lines_per_task);
  if ((lines_ - 1) * rows.stride + rows.effective_filter_size() >= lines_ * rows.filter_size) lines_ = 1;
  row_step_ = lines_ == 1 ? rows.dilation : 1;

  position_stride_ = columns.stride * pixel_bytes;
  line_stride_ = lines_ == 1 ? 0 : rows.stride * width_ * pixel_bytes;
  segment_offsets_.clear();
  for (int64_t row = 0; row < rows.effective_filter_size(); row += rows.dilation) {
    for (int64_t tap = 0; tap < columns.filter_size; tap += CountAdjacentTaps(columns)) {
      segment_offsets_.push_back((row / row_step_ * width_ + tap * columns.dilation) * pixel_bytes);
    }
  }
}

int64_t PaddedInputTile::CountTiles(const Geometry& geometry) const {
  return geometry.batch * CeilDiv(geometry.output.height, lines_) * tile_column_count_;
}

PaddedInputTile::OutputRange PaddedInputTile::Copy(const Geometry& geometry, const void* images, int64_t index,
                                                   std::byte* to) const {
  const OutputGeometry& output_geometry = geometry.output;
  const int64_t tile_row_count = CeilDiv(output_geometry.height, lines_),
                image = index / tile_column_count_ / tile_row_count;
  const int64_t line = index / tile_column_count_ % tile_row_count * lines_,
                position = index % tile_column_count_ * positions_;
  const int64_t lines = std::min(lines_, output_geometry.height - line), rows = CountInputRows(lines);
  const int64_t top = line * rows_.stride - output_geometry.top,
                left = position * geometry.window.width.stride - output_geometry.left;
  for (int64_t row = 0; row < rows; ++row)
    to = geometry.CopyPadded(images, image, top + row * row_step_, left, width_, to);
  return {.first = (image * output_geometry.height + line) * output_geometry.width + position,
          .lines = lines,
          .positions = std::min(positions_, output_geometry.width - position),
          .values = rows * row_values_};
}

}  // namespace tenon::xnnpack
