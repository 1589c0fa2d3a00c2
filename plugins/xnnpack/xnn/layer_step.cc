#include "xnn/layer_step.h"

#include <atomic>

#include "steps/extreme_values.h"

namespace tenon::xnnpack {
namespace {

// Calls `visit(values, tap)` for each pixel of `input` that is under the window of `output_pixel`.
template <class Visit>
void ForEachInputPixel(const Geometry& geometry, const float* input, int64_t output_pixel, const Visit& visit) {
  const auto& [rows, columns] = geometry.window;
  const Images& images = geometry.images;
  const OutputGeometry& output_geometry = geometry.output;
  const int64_t line = output_pixel / output_geometry.width, image = line / output_geometry.height;
  const int64_t top = line % output_geometry.height * rows.stride - output_geometry.top,
                left = output_pixel % output_geometry.width * columns.stride - output_geometry.left;
  for (int64_t row = 0, y = top; row < rows.filter_size; ++row, y += rows.dilation) {
    for (int64_t column = 0, x = left; column < columns.filter_size; ++column, x += columns.dilation) {
      if (y < 0 || y >= images.height || x < 0 || x >= images.width) continue;
      visit(std::span(input + ((image * images.height + y) * images.width + x) * images.channels, images.channels),
            row * columns.filter_size + column);
    }
  }
}

}  // namespace

size_t XnnLayerStep::Resize(Graph sized) {
  const Node node = sized.node(plan_.node);
  tiling_ = LayerTiling(node);
  input_count_ = node.input(0).count();
  if (!tiling_.is_tiled()) return XnnRuntimeStep::Resize(sized);

  // Only a filter that is dilated far past the image makes a tile's padded input much larger than the whole input.
  const Images& images = tiling_.geometry.images;
  const double tile_values = static_cast<double>(tiling_.input_height()) * static_cast<double>(tiling_.input_width()) *
                             static_cast<double>(images.channels);
  if (tile_values > 2.0 * input_count_ + (1 << 22))
    DeclineShape(node, "the dilated filter is much larger than the image");
  const int64_t tile_output_count = tiling_.tile_height * tiling_.computed_width() * layer_.filter.channels();
  PrepareRuntime(node, tile_output_count);
  ScratchLayout layout;
  if (!layer_.filter.is_matrix()) layout.Add(static_cast<int64_t>(tile_values) * GetElementSize(images.element));
  if (tiling_.has_range_column) tile_output_offset_ = layout.Add(4 * tile_output_count);
  return layout.size();
}

bool XnnLayerStep::IsInputWithinLimit(std::span<const float> input) const {
  Workers workers = pool_;
  workers.SetWorkEstimate(static_cast<double>(input.size()));
  std::atomic<bool> is_within_limit = true;
  workers.ForEachCacheLineRange(std::ssize(input), [&](int64_t begin, int64_t end) {
    if (!AreMagnitudesBelow(input.subspan(begin, end - begin), input_limit()))
      is_within_limit.store(false, std::memory_order_relaxed);
  });
  return is_within_limit;
}

void XnnLayerStep::RunImageTile(const Memory& memory, const void* input, int64_t image, int64_t y, int64_t x,
                                std::array<float, 2> range) {
  const Geometry& geometry = tiling_.geometry;
  const OutputGeometry& output_geometry = geometry.output;
  const int64_t element_bytes = GetElementSize(geometry.images.element), input_width = tiling_.input_width();
  const int64_t input_line_bytes = input_width * geometry.images.channels * element_bytes;
  const int64_t top = y * geometry.window.height.stride - output_geometry.top,
                left = x * geometry.window.width.stride - output_geometry.left;
  pool_.ForEach(tiling_.input_height(), [&](int64_t, int64_t line) {
    geometry.CopyPadded(input, image, top + line, left, input_width, memory.scratch + line * input_line_bytes);
  });
  const int64_t pixel_bytes = layer_.filter.channels() * element_bytes;
  std::byte* const output = memory.data<std::byte>(layer_.output) +
                            ((image * output_geometry.height + y) * output_geometry.width + x) * pixel_bytes;
  if (!tiling_.has_range_column) return GetRuntime().Run(memory.scratch, output);

  // A dynamic-range convolution has at least two input channels, so the range fits in one pixel.
  std::memcpy(memory.scratch + input_line_bytes - sizeof range, range.data(), sizeof range);
  std::byte* const tile_output = memory.scratch + tile_output_offset_;
  GetRuntime().Run(memory.scratch, tile_output);
  pool_.ForEach(tiling_.tile_height, [&](int64_t, int64_t line) {
    std::memcpy(output + line * output_geometry.width * pixel_bytes,
                tile_output + line * tiling_.computed_width() * pixel_bytes, tiling_.tile_width * pixel_bytes);
  });
}

// All tiles have one size, so the last on each axis overlaps the one before it.
void XnnLayerStep::RunTiles(const Memory& memory, void* input) {
  if (!tiling_.is_tiled()) return GetRuntime().Run(input, memory.data<void>(layer_.output));
  const Geometry& geometry = tiling_.geometry;
  const OutputGeometry& output_geometry = geometry.output;
  const int64_t image_size = input_count_ / geometry.batch, element_bytes = GetElementSize(geometry.images.element);
  const int64_t tile_row_count = CeilDiv(output_geometry.height, tiling_.tile_height),
                tile_column_count = CeilDiv(output_geometry.width, tiling_.tile_width);
  for (int64_t image = 0; image < geometry.batch; ++image) {
    std::array<float, 2> range = {};
    if (tiling_.has_range_column)
      range = FindRange(std::span(static_cast<const float*>(input) + image * image_size, image_size));
    for (int64_t tile = 0; tile < tile_row_count * tile_column_count; ++tile) {
      plugin::ThrowIfCancelled(memory.io);
      const int64_t y =
          std::min(tile / tile_column_count * tiling_.tile_height, output_geometry.height - tiling_.tile_height);
      const int64_t x =
          std::min(tile % tile_column_count * tiling_.tile_width, output_geometry.width - tiling_.tile_width);
      if (layer_.filter.is_matrix()) {
        GetRuntime().Run(static_cast<std::byte*>(input) + x * geometry.images.channels * element_bytes,
                         memory.data<std::byte>(layer_.output) + x * layer_.filter.channels() * element_bytes);
      } else {
        RunImageTile(memory, input, image, y, x, range);
      }
    }
  }
}

void XnnLayerStep::RecomputeExtremeOutputs(const Memory& memory) const {
  const DirectFilter filter(layer_.filter, layer_.is_dynamic);
  const FloatValues bias(layer_.filter.bias);
  const int64_t channels = layer_.filter.channels();
  pool_.ForEach(tiling_.geometry.pixels(), [&](int64_t, int64_t pixel) {
    bool is_extreme = false;
    ForEachInputPixel(tiling_.geometry, memory.data(layer_.input), pixel, [&](std::span<const float> values, int64_t) {
      is_extreme = is_extreme || !AreMagnitudesBelow(values, input_limit());
    });
    for (int64_t channel = 0; is_extreme && channel < channels; ++channel) {
      double sum = bias.data() ? bias.data()[channel] : 0;
      ForEachInputPixel(tiling_.geometry, memory.data(layer_.input), pixel,
                        [&](std::span<const float> values, int64_t tap) {
                          if (!std::isnan(sum)) sum += filter.SumProducts(values, tap, channel);
                        });
      memory.data(layer_.output)[pixel * channels + channel] =
          std::clamp(static_cast<float>(sum), layer_.bounds.min, layer_.bounds.max);
    }
  });
}

void XnnLayerStep::Run(const Memory& memory) {
  void* input = memory.data<void>(layer_.input);
  if (tiling_.geometry.images.element != Element::kFloat) return RunTiles(memory, input);
  const std::span<const float> values(static_cast<const float*>(input), input_count_);
  if (IsInputWithinLimit(values)) return RunTiles(memory, input);

  // A dynamic-range convolution has one scale for each image, which must come from the values within the limit.
  HostBytes bounded_input;
  if (layer_.is_dynamic && !layer_.filter.is_matrix()) {
    bounded_input = AllocateFromHost(values.size_bytes());
    input = bounded_input.get();
    std::ranges::transform(values, static_cast<float*>(input),
                           [limit = input_limit()](float value) { return std::abs(value) < limit ? value : 0; });
  }
  RunTiles(memory, input);
  RecomputeExtremeOutputs(memory);
}

}  // namespace tenon::xnnpack
