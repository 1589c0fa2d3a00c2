#include "xnn/layer_tiling.h"

#include "steps/constants.h"

namespace tenon::xnnpack {
namespace {

constexpr double kMaxIndirectionBytes = 256 << 10;  // Each layer keeps its own.
constexpr double kMaxCopiedBytes = 4 << 20;         // In the workspace and scratch, which layers share.
constexpr int64_t kMinTilePixels = 64;

Geometry GetLayerGeometry(Node sized, const Filter& filter) {
  if (!filter.is_matrix()) return Geometry(sized);
  Geometry geometry = Geometry::FromRowCount(sized.input(0).count() / filter.depth());
  geometry.images = {nullptr, GetElementType(sized.input(0)), 0, 1, geometry.output.width, filter.depth()};
  return geometry;
}

// The part size that divides `total` into the minimum number of equal parts of at most `max_size`.
int64_t DivideEvenly(int64_t total, int64_t max_size) { return CeilDiv(total, CeilDiv(total, max_size)); }

// For each output pixel.
double GetIndirectionBytes(const Window& window, const Filter& filter) {
  const auto& [rows, columns] = window;
  if (filter.use != Filter::kDepthwise && window.tap_count() == 1 && IsUnstrided(window) && !window.is_padded())
    return 0;
  // Neighbouring windows of a depthwise filter share the pointers to their common columns.
  const bool shares_columns = filter.use == Filter::kDepthwise && columns.dilation == 1 && window.tap_count() <= 25;
  return static_cast<double>(rows.filter_size *
                             (shares_columns ? std::min(columns.stride, columns.filter_size) : columns.filter_size)) *
         sizeof(void*);
}

}  // namespace

LayerTiling::LayerTiling(Node node) {
  const Tensor input = node.input(0);
  if (!input.is_sized() || !node.output().is_sized() || input.count() == 0 || node.output().count() == 0) return;
  const Filter filter = GetLayerFilter(node);
  geometry = GetLayerGeometry(node, filter);
  const OutputGeometry& output_geometry = geometry.output;
  const bool is_dynamic = filter.IsDynamicOn(input);
  const double pixel_indirection_bytes = GetIndirectionBytes(geometry.window, filter);
  // A dynamic-range convolution also allocates a pixel of padding for each image.
  constexpr int64_t kAllocationOverhead = 1024;
  double copied_bytes = is_dynamic ? static_cast<double>(input.count() + geometry.batch * kAllocationOverhead) : 0;
  // Adding rows to a blockwise GEMM copies its input and its output.
  if (filter.GetArithmetic(input) == Arithmetic::kDynamicBlockwise)
    copied_bytes += 4.0 * (input.count() + node.output().count());
  if (pixel_indirection_bytes * static_cast<double>(output_geometry.height * output_geometry.width) <=
          kMaxIndirectionBytes &&
      copied_bytes <= kMaxCopiedBytes)
    return;

  if (!filter.is_matrix())
    copied_bytes += static_cast<double>(GetTensorBytes(input) + (is_dynamic ? GetTensorBytes(node.output()) : 0));
  const double pixel_limit = std::min(kMaxIndirectionBytes / std::max(pixel_indirection_bytes, 1.0),
                                      kMaxCopiedBytes * static_cast<double>(geometry.pixels()) / copied_bytes);
  const int64_t max_pixels = std::max(static_cast<int64_t>(pixel_limit), kMinTilePixels);
  tile_width = DivideEvenly(output_geometry.width, max_pixels);
  tile_height =
      tile_width < output_geometry.width ? 1 : DivideEvenly(output_geometry.height, max_pixels / output_geometry.width);
  has_range_column = is_dynamic && !filter.is_matrix();
}

}  // namespace tenon::xnnpack
