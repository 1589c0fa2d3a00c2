// im2col: a layer's input as the rows of a matrix: for a convolution, the pixels under each position of its window.
#pragma once

#include "arithmetic.h"
#include "tenon/plugin.hpp"
#include "tenon/plugin/window.hpp"

namespace tenon::onednn {

class Im2Col {
 public:
  // A fully connected layer is taken as a 1x1 convolution over a batch of single pixels.
  explicit Im2Col(plugin::Node sized);

  int64_t count() const { return count_; }

  // Writes row `index`. Outside the image it reads `padding`, which holds one pixel.
  void Encode(const Arithmetic& arithmetic, const void* images, const void* padding, int64_t index,
              std::byte* row) const;

 private:
  plugin::WindowAxis height_axis_, width_axis_;
  int64_t channels_, pixel_bytes_, count_;
};

}  // namespace tenon::onednn
