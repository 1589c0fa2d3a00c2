// im2col: copies the pixels under each position of a convolution's window into one row of a GEMM's left operand.
#pragma once

#include "steps/layer.h"

namespace tenon::xnnpack {

class Im2Col {
 public:
  // `value_bytes` is the size of a value in the GEMM's packed format.
  void Resize(const Geometry& geometry, int64_t value_bytes);
  // Where each tap's channels start in such a row.
  std::span<const int64_t> taps() const { return taps_; }
  // Writes `count` rows, from output pixel `first` of the batch, and up to a vector more. `geometry` may be a tile of
  // the one passed to Resize.
  void Gather(const Kernels& kernels, const Geometry& geometry, const void* images, int64_t first, int64_t count,
              std::byte* to) const;

 private:
  // Of the window whose corner is at `y` and `x`, and which passes an edge of the image.
  void GatherClipped(const Geometry& geometry, const std::byte* image, int64_t y, int64_t x, std::byte* to) const;

  int64_t pixel_bytes_ = 0, run_pixels_ = 0;
  std::vector<int64_t> run_offsets_;  // From the window's corner.
  std::vector<int64_t> taps_;
};

}  // namespace tenon::xnnpack
