// The geometry of a window that slides over the spatial axes of a [batch, spatial..., channels] tensor.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "core/ops/op.h"
#include "core/ops/support/activation.h"

namespace tenon {

// Each list has an entry for each spatial axis, from 1 to kMaxExtent.
struct WindowOptions {
  bool pads = true;  // "SAME" rather than "VALID".
  Extents margins;   // If not: padding before and after each axis, or nothing for none.
  Extents strides;
  Extents dilations;
  Extents size;  // Only of pools; a convolution's comes from its filter.
  Activation activation = Activation::kNone;
};

enum class WindowKind : uint8_t { kConvolution2d, kConvolution3d, kPool };

// From a builtin's attributes, or from the C struct that MediaPipe's custom operators store.
Result<WindowOptions> ReadWindowOptions(const Attributes& attributes, WindowKind kind);

// For shape rules. Each resolves "padding"; `size` has only the spatial axes, the other shapes have all.
// Gives `input` with the window's number of positions on each spatial axis, which is negative if it is far too small.
Shape InferWindowShape(ShapeContext& op, const WindowOptions& options, const Shape& size, const Shape& input);
// The transpose: each pixel of `input` is one position of a window that slides over `output`.
void ResolveTransposedPadding(ShapeContext& op, const WindowOptions& options, const Shape& size, const Shape& input,
                              const Shape& output);

// For kernels. Positions and pixels are numbered in row-major order over the batch and the spatial axes.
class Window {
 public:
  // It slides over a tensor shaped `pixels`, and has a position for each pixel of one shaped `positions`.
  Window(const KernelContext& op, const WindowOptions& options, ExtentsView size, ExtentsView pixels,
         ExtentsView positions);

  int64_t position_count() const { return position_count_; }
  // Counts the taps that fall in the padding too.
  int64_t tap_count() const { return axes_[0].size * axes_[1].size * axes_[2].size; }
  // Whether each position reads only the pixel of the same index, so that im2col is unnecessary.
  bool is_pointwise() const;

  // Calls `visit(tap, pixel, count)` for the elements of the window that fall on pixels, in row-major order. Each call
  // is for `count` neighbouring taps, which fall on neighbouring pixels.
  template <class Visit>
  void ForEachRun(int64_t position, Visit visit) const {
    const auto& [depth, height, width] = axes_;
    const Overlap xs = width.ExtractOverlap(position);
    const Overlap ys = height.ExtractOverlap(position);
    const Overlap zs = depth.ExtractOverlap(position);
    const int64_t count = width.dilation == 1 ? xs.end - xs.begin : 1;
    for (int64_t z = zs.begin; z < zs.end; ++z) {
      const int64_t plane = position * depth.pixels + zs.origin + z * depth.dilation;
      for (int64_t y = ys.begin; y < ys.end; ++y) {
        const int64_t row = (plane * height.pixels + ys.origin + y * height.dilation) * width.pixels + xs.origin;
        const int64_t first_tap = (z * height.size + y) * width.size;
        for (int64_t x = xs.begin; x < xs.end; x += count) visit(first_tap + x, row + x * width.dilation, count);
      }
    }
  }

  // The same, as `visit(tap, pixel)` for each.
  template <class Visit>
  void ForEachTap(int64_t position, Visit visit) const {
    ForEachRun(position, [&](int64_t tap, int64_t pixel, int64_t count) {
      for (int64_t i = 0; i < count; ++i) visit(tap + i, pixel + i);
    });
  }

 private:
  struct Overlap {
    int64_t origin;  // Where tap 0 falls.
    int64_t begin;   // The taps that fall inside.
    int64_t end;
  };

  struct Axis {
    int64_t pixels = 1;
    int64_t positions = 1;
    int64_t size = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t padding = 0;

    // Divides this axis's coordinate out of `position`.
    Overlap ExtractOverlap(int64_t& position) const {
      const int64_t origin =
          (positions == 1 ? 0 : std::exchange(position, position / positions) % positions) * stride - padding;
      const auto taps_before = [&](int64_t pixel) {
        return dilation == 1 ? pixel - origin : (pixel - origin + dilation - 1) / dilation;
      };
      return {origin, origin < 0 ? taps_before(0) : 0,
              origin + (size - 1) * dilation < pixels ? size : taps_before(pixels)};
    }
  };

  std::array<Axis, 3> axes_;
  int64_t position_count_;
};

}  // namespace tenon
