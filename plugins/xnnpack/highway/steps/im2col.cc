#include "highway/steps/im2col.h"

namespace tenon::xnnpack {

void Im2Col::Resize(const Geometry& geometry, int64_t value_bytes) {
  const auto& [rows, columns] = geometry.window;
  pixel_bytes_ = geometry.images.channels * GetElementSize(geometry.images.element);
  run_pixels_ = CountAdjacentTaps(columns);
  run_offsets_.clear();
  for (int64_t y = 0; y < rows.effective_filter_size(); y += rows.dilation) {
    for (int64_t x = 0; x < columns.effective_filter_size(); x += run_pixels_ * columns.dilation) {
      run_offsets_.push_back((y * geometry.images.width + x) * pixel_bytes_);
    }
  }
  taps_.resize(geometry.window.tap_count());
  for (int64_t tap = 0; tap < std::ssize(taps_); ++tap) taps_[tap] = tap * geometry.images.channels * value_bytes;
}

void Im2Col::GatherClipped(const Geometry& geometry, const std::byte* image, int64_t y, int64_t x,
                           std::byte* to) const {
  const auto& [rows, columns] = geometry.window;
  const int64_t height = geometry.images.height, width = geometry.images.width;
  std::fill_n(to, geometry.window.tap_count() * pixel_bytes_, static_cast<std::byte>(geometry.images.zero_point));
  for (int64_t row = y; row < std::min(y + rows.effective_filter_size(), height);
       row += rows.dilation, to += columns.filter_size * pixel_bytes_) {
    if (row < 0) continue;
    for (int64_t tap = 0; tap < columns.filter_size; tap += run_pixels_) {
      const int64_t start = x + tap * columns.dilation;
      const int64_t inside = std::max<int64_t>(start, 0), outside = std::min(start + run_pixels_, width);
      if (inside >= outside) continue;
      CopyBytes(image + (row * width + inside) * pixel_bytes_, (outside - inside) * pixel_bytes_,
                to + (tap + inside - start) * pixel_bytes_);
    }
  }
}

void Im2Col::Gather(const Kernels& kernels, const Geometry& geometry, const void* images, int64_t first, int64_t count,
                    std::byte* to) const {
  const auto& [rows, columns] = geometry.window;
  const OutputGeometry& output_geometry = geometry.output;
  const int64_t height = geometry.images.height, width = geometry.images.width;
  const Runs runs = {run_offsets_.data(), std::ssize(run_offsets_), run_pixels_ * pixel_bytes_,
                     columns.stride * pixel_bytes_};
  for (int64_t pixel = first, end = first + count; pixel < end;) {
    const int64_t line = pixel / output_geometry.width, line_end = std::min(end, (line + 1) * output_geometry.width);
    const std::byte* image =
        static_cast<const std::byte*>(images) + line / output_geometry.height * height * width * pixel_bytes_;
    const int64_t y = line % output_geometry.height * rows.stride - output_geometry.top;
    for (int64_t x = pixel % output_geometry.width * columns.stride - output_geometry.left; pixel < line_end;) {
      int64_t pixels = 1;
      if (y < 0 || y + rows.effective_filter_size() > height || x < 0 || x + columns.effective_filter_size() > width) {
        GatherClipped(geometry, image, y, x, to);
      } else {
        pixels = std::min(line_end - pixel, (width - x - columns.effective_filter_size()) / columns.stride + 1);
        kernels.gather(runs, image + (y * width + x) * pixel_bytes_, pixels, to);
      }
      pixel += pixels;
      x += pixels * columns.stride;
      to += pixels * runs.count * runs.bytes;
    }
  }
}

}  // namespace tenon::xnnpack
