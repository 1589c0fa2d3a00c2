// Bounds the memory that XNNPACK takes for a convolution or matrix multiplication.
//
// XNNPACK needs a pointer for each tap of each output pixel (the indirection buffer), and a quantized copy of a
// dynamic-range layer's input. A layer that would need much of either runs one tile at a time.
#pragma once

#include "steps/layer.h"
#include "steps/layer_filter.h"
#include "xnn/subgraph.h"

namespace tenon::xnnpack {

struct LayerTiling {
  LayerTiling() = default;
  // A node that is not sized yet is not tiled.
  explicit LayerTiling(Node node);

  bool is_tiled() const { return tile_height > 0; }
  int64_t computed_width() const { return tile_width + (has_range_column ? 1 : 0); }
  // The input of one tile, with its padding.
  int64_t input_height() const {
    return (tile_height - 1) * geometry.window.height.stride + geometry.window.height.effective_filter_size();
  }
  int64_t input_width() const {
    return (computed_width() - 1) * geometry.window.width.stride + geometry.window.width.effective_filter_size();
  }

  Geometry geometry;  // A matrix is an image of one line, with a pixel for each row.
  // In output pixels. A tile is contiguous: whole lines of one image, or part of one line.
  int64_t tile_height = 0, tile_width = 0;
  // XNNPACK quantizes a dynamic-range convolution's input by its range, which must be the whole image's. Each tile then
  // computes one more column, which is discarded, and whose input holds the image's minimum and maximum.
  bool has_range_column = false;
};

}  // namespace tenon::xnnpack
