#include "im2col.h"

#include "tenon/plugin/types.hpp"

namespace tenon::onednn {

Im2Col::Im2Col(plugin::Node sized)
    : channels_(sized.input(1).dim(-1)),
      pixel_bytes_(channels_ * plugin::GetElementBytes(sized.input(0))),
      count_(sized.output().count() / sized.input(1).dim(0)) {
  if (sized.op() != "CONV_2D") return;
  const plugin::Window window = plugin::GetWindow(sized);
  height_axis_ = window.height;
  width_axis_ = window.width;
  if (sized.input(0).dim(3) != channels_) {
    throw plugin::Failure(TENON_UNSUPPORTED, "CONV_2D is grouped at this shape; expected a filter over all channels");
  }
}

void Im2Col::Encode(const Arithmetic& arithmetic, const void* images, const void* padding, int64_t index,
                    std::byte* row) const {
  const int64_t x = index % width_axis_.output_size, line = index / width_axis_.output_size,
                image = line / height_axis_.output_size;
  const int64_t depth = height_axis_.filter_size * width_axis_.filter_size * channels_;
  // Adjacent pixels that are all inside the image are converted in one call.
  const bool is_contiguous = width_axis_.dilation == 1 && width_axis_.IsInsideInput(width_axis_.GetInputIndex(x, 0)) &&
                             width_axis_.IsInsideInput(width_axis_.GetInputIndex(x, width_axis_.filter_size - 1));
  for (int64_t tap_y = 0; tap_y < height_axis_.filter_size; ++tap_y) {
    const int64_t at_y = height_axis_.GetInputIndex(line % height_axis_.output_size, tap_y),
                  run = is_contiguous && height_axis_.IsInsideInput(at_y) ? width_axis_.filter_size : 1;
    for (int64_t tap_x = 0; tap_x < width_axis_.filter_size;
         tap_x += run, row += run * channels_ * arithmetic.term_bytes) {
      const int64_t at_x = width_axis_.GetInputIndex(x, tap_x),
                    pixel = (image * height_axis_.input_size + at_y) * width_axis_.input_size + at_x;
      const bool inside = height_axis_.IsInsideInput(at_y) && width_axis_.IsInsideInput(at_x);
      arithmetic.encode_left(inside ? static_cast<const std::byte*>(images) + pixel * pixel_bytes_ : padding,
                             run * channels_, row, depth);
    }
  }
}

}  // namespace tenon::onednn
