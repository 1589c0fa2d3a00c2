// The geometry of 2-D convolutions, pools and image resizes.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tenon/plugin/graph.hpp"

namespace tenon::plugin {

// One spatial axis of a sliding window. The defaults describe a 1x1 convolution over one pixel.
struct WindowAxis {
  int64_t input_size = 1, output_size = 1;  // Negative until the graph is sized, if they are dynamic.
  int64_t filter_size = 1, stride = 1, dilation = 1;
  int64_t padding_before = 0, padding_after = 0;  // 0 until the host has resolved all four amounts.

  int64_t effective_filter_size() const { return (filter_size - 1) * dilation + 1; }
  // The input index that `tap` of the filter reads for `output_index`. It may lie in the padding.
  int64_t GetInputIndex(int64_t output_index, int64_t tap) const {
    return output_index * stride - padding_before + tap * dilation;
  }
  bool IsInsideInput(int64_t index) const { return index >= 0 && index < input_size; }
};

struct Window {
  WindowAxis height, width;

  int64_t tap_count() const { return height.filter_size * width.filter_size; }
  bool is_padded() const {
    return height.padding_before || height.padding_after || width.padding_before || width.padding_after;
  }
};

// The activations that a layer reads. TRANSPOSE_CONV has its output shape first.
inline Tensor GetLayerInput(Node node) { return node.input(node.op() == "TRANSPOSE_CONV" ? 2 : 0); }

// For a 2-D convolution, transposed convolution or pool. A transposed convolution's padding is what it crops.
inline Window GetWindow(Node node) {
  const Tensor input = GetLayerInput(node), filter = node.input(1), output = node.output();
  Window window = {{input.dim(1), output.dim(1), 1, node.Int("stride_h", 1), node.Int("dilation_h_factor", 1)},
                   {input.dim(2), output.dim(2), 1, node.Int("stride_w", 1), node.Int("dilation_w_factor", 1)}};
  window.height.filter_size = filter ? filter.dim(1) : node.Int("filter_height", 1);
  window.width.filter_size = filter ? filter.dim(2) : node.Int("filter_width", 1);
  // MediaPipe's operators have resolved attributes instead.
  if (const auto strides = node.Resolved("strides"); strides.size() == 2) {
    window.height.stride = strides[0];
    window.width.stride = strides[1];
    if (const auto size = node.Resolved("window"); size.size() == 2) {
      window.height.filter_size = size[0];
      window.width.filter_size = size[1];
    }
  }
  if (const auto padding = node.Resolved("padding");
      padding.size() == 4 && std::ranges::count(padding, TENON_UNKNOWN) == 0) {
    window.height.padding_before = padding[0];
    window.height.padding_after = padding[1];
    window.width.padding_before = padding[2];
    window.width.padding_after = padding[3];
  }
  return window;
}

// A bilinear sample is `input[first] * (1 - weight) + input[second] * weight`.
struct InterpolationCoordinate {
  int64_t first = 0, second = 0;
  float weight = 0;
};

// One spatial axis of RESIZE_BILINEAR or RESIZE_NEAREST_NEIGHBOR, whose input is not empty. It computes in float32,
// as the operators are defined: any other precision breaks ties differently.
struct ResizeAxis {
  ResizeAxis() = default;
  // `axis` is 1 for the height or 2 for the width.
  ResizeAxis(Node sized, int axis)
      : input_size(sized.input(0).dim(axis)),
        output_size(sized.output().dim(axis)),
        center_offset(sized.Int("half_pixel_centers") ? 0.5F : 0.0F),
        aligns_corners(sized.Int("align_corners") != 0) {
    const int64_t corner = aligns_corners && output_size > 1 ? 1 : 0;
    scale = static_cast<float>(input_size - corner) / static_cast<float>(output_size - corner);
  }

  int64_t GetNearestIndex(int64_t output_index) const {
    const float position = GetPosition(output_index);
    return ClampIndex(static_cast<int64_t>(aligns_corners ? std::round(position) : position));
  }

  InterpolationCoordinate GetBilinearCoordinate(int64_t output_index) const {
    const float position = GetPosition(output_index);
    const float source = position - center_offset;
    const int64_t floor = source < 0 ? -1 : static_cast<int64_t>(source);
    const float weight = source - static_cast<float>(floor);
    return {ClampIndex(floor), ClampIndex(weight > 0 ? floor + 1 : floor), weight};
  }

  int64_t input_size = 1, output_size = 1;
  float scale = 1, center_offset = 0;
  bool aligns_corners = false;

 private:
  float GetPosition(int64_t output_index) const { return (static_cast<float>(output_index) + center_offset) * scale; }
  int64_t ClampIndex(int64_t index) const { return std::clamp<int64_t>(index, 0, input_size - 1); }
};

}  // namespace tenon::plugin
