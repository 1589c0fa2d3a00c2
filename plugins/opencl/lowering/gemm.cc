#include "lowering/gemm.h"

#include <algorithm>
#include <utility>

#include "lowering/dynamic_range.h"
#include "lowering/loops.h"
#include "lowering/windows.h"

namespace tenon::opencl {
namespace {

constexpr int64_t kMaxBandTiles = 8;

// A matrix is an image that is one pixel high, under a window of one tap.
Window MakePointwiseWindow(int64_t extent) { return {extent, extent, 1, 1, 1, 0}; }

ImageStrides GetStrides(Tensor image) {
  const Dims strides = GetDenseStrides(image.dims());
  return {strides[0], strides[1], strides[2]};
}

// Tiles lie along x. This lays the pixels out to minimize partial tiles.
void ArrangeForTiles(ConvolveParameters& parameters, int64_t tile_rows) {
  const auto is_pointwise = [](const Window& window) {
    return window.taps == 1 && window.stride == 1 && window.before == 0 && window.input == window.output;
  };
  const auto is_one_line = [&](const ImageStrides& strides) {
    return strides.y == strides.x * parameters.x.output && strides.image == strides.y * parameters.y.output;
  };
  const auto tiles = [&](const Window& along, const Window& other) {
    return CeilDiv(along.output, tile_rows) * other.output;
  };
  if (is_pointwise(parameters.y) && is_pointwise(parameters.x) && is_one_line(parameters.input) &&
      is_one_line(parameters.output)) {
    parameters.x = MakePointwiseWindow(std::exchange(parameters.images, 1) * parameters.y.output * parameters.x.output);
    parameters.y = MakePointwiseWindow(1);
  } else if (4 * tiles(parameters.y, parameters.x) < 3 * tiles(parameters.x, parameters.y)) {
    std::swap(parameters.y, parameters.x);
    std::swap(parameters.input.y, parameters.input.x);
    std::swap(parameters.output.y, parameters.output.x);
    std::swap(parameters.tap_stride_y, parameters.tap_stride_x);
  }
}

// What a node's launches have in common.
class GemmLauncher {
 public:
  GemmLauncher(LaunchListBuilder& builder, Node node, const Filter& filter, Operand input, Tensor bias)
      : builder_(builder),
        packing_(filter, builder.tuning()),
        bounds_(GetKernelBounds(node)),
        packed_(builder.GetPackedFilter(filter)),
        input_(input),
        bias_(builder.GetOperand(bias)),
        output_(builder.GetOperand(node.output())) {}

  int64_t group_stride() const { return packing_.group_stride; }

  // `parameters` holds the geometry. This fills in the tiling.
  void Add(ConvolveParameters parameters, const Loops& groups = {}, int64_t output_offset = 0) const {
    const int64_t tile_rows = builder_.tuning().tile_rows;
    ArrangeForTiles(parameters, tile_rows);
    parameters.groups = MakeLoopNest(groups);
    parameters.panel_stride = packing_.parameters.depth;
    parameters.zeros = packing_.zeros;
    parameters.columns = packing_.parameters.columns;
    parameters.tiles_down = MakeDivisor(parameters.y.output);
    parameters.tiles_across = MakeDivisor(CeilDiv(parameters.x.output, tile_rows));
    parameters.panels = MakeDivisor(packing_.parameters.panels);
    const int64_t tiles = parameters.images * parameters.tiles_down.value * parameters.tiles_across.value;
    parameters.bands = MakeDivisor(CeilDiv(tiles, kMaxBandTiles));
    parameters.band = MakeDivisor(CeilDiv(tiles, parameters.bands.value));
    parameters.bounds = bounds_;
    const int64_t items =
        groups.CountIterations() * parameters.bands.value * parameters.panels.value * parameters.band.value;
    const double operations = 2.0 * items * tile_rows * builder_.tuning().tile_columns * parameters.y.taps *
                              parameters.x.taps * parameters.depth;
    builder_.Add(kConvolve, items, parameters, {input_, packed_, bias_, output_ + output_offset}, operations);
  }

 private:
  LaunchListBuilder& builder_;
  Packing packing_;
  Bounds bounds_;
  Operand packed_, input_, bias_, output_;
};

ConvolveParameters MakeGemmParameters(int64_t rows, const Filter& filter, bool is_transposed) {
  return {.y = MakePointwiseWindow(1),
          .x = MakePointwiseWindow(rows),
          .input = {.x = is_transposed ? 1 : filter.depth},
          .output = {.x = filter.columns},
          .depth = filter.depth,
          .depth_stride = is_transposed ? rows : 1,
          .images = 1};
}

// The outputs of a transposed convolution whose coordinates are the same modulo the stride meet the same taps. For
// them it is an ordinary convolution with dilation -1, and multiplies no inserted zeros.
struct Phase {
  Window window;
  int64_t first_tap;
};

int64_t CountPhases(const plugin::WindowAxis& axis) { return std::min(axis.stride, axis.output_size); }

Phase GetPhase(const plugin::WindowAxis& axis, int64_t first_output) {
  const int64_t uncropped = first_output + axis.padding_before, first_tap = uncropped % axis.stride;
  return {{.input = axis.input_size,
           .output = CeilDiv(axis.output_size - first_output, axis.stride),
           .taps = CeilDiv(axis.filter_size - first_tap, axis.stride),
           .stride = 1,
           .dilation = -1,
           .before = -(uncropped / axis.stride)},
          first_tap};
}

}  // namespace

Filter MakeUngroupedFilter(Node node) {
  const Tensor weights = node.input(1);
  return {weights.id(), 1, weights.dim(0), CountElements(weights.dims().subspan(1)), true};
}

Filter MakeConvolutionFilter(Node node) {
  Filter filter = MakeUngroupedFilter(node);
  const int64_t channels = node.input(0).dim(3), group_channels = node.input(1).dim(3);
  if (channels < 0) {
    filter.groups = -1;
  } else if (channels > group_channels && group_channels > 0) {
    filter.groups = channels / group_channels;
    filter.columns /= filter.groups;
  }
  return filter;
}

Filter MakeBatchedFilter(Node node) {
  const Tensor right = node.input(1);
  const bool is_transposed = node.Int("adj_y") != 0;
  return {right.id(), CountElements(right.dims().first(right.rank() - 2)), right.dim(is_transposed ? -2 : -1),
          right.dim(is_transposed ? -1 : -2), is_transposed};
}

void LowerConvolution(LaunchListBuilder& builder, Node node) {
  const Tensor input = node.input(0), weights = node.input(1);
  const Filter filter = MakeConvolutionFilter(node);
  const GemmLauncher gemm(builder, node, filter,
                          PrepareActivations(builder, node, CountElements(input.dims().subspan(1))), node.input(2));
  const auto [height, width] = plugin::GetWindow(node);
  gemm.Add({.y = MakeKernelWindow(height),
            .x = MakeKernelWindow(width),
            .input = GetStrides(input),
            .output = GetStrides(node.output()),
            .depth = weights.dim(3),
            .depth_stride = 1,
            .tap_stride_y = weights.dim(2),
            .tap_stride_x = 1,
            .images = input.dim(0),
            .padding_mode = builder.IsFiniteFilter(weights) ? kPaddingFastest : kPaddingMultiplied},
           Loops().AddOuterLoop(filter.groups, {weights.dim(3), gemm.group_stride(), filter.columns}));
}

void LowerTransposedConvolution(LaunchListBuilder& builder, Node node) {
  const Tensor input = plugin::GetLayerInput(node), bias = node.input(node.op() == "TRANSPOSE_CONV" ? 3 : 2);
  const GemmLauncher gemm(builder, node, MakeUngroupedFilter(node), builder.GetOperand(input), bias);
  const auto [rows, columns] = plugin::GetWindow(node);
  const ImageStrides dense = GetStrides(node.output());
  for (int64_t y = 0; y < CountPhases(rows); ++y) {
    for (int64_t x = 0; x < CountPhases(columns); ++x) {
      const Phase down = GetPhase(rows, y), across = GetPhase(columns, x);
      gemm.Add({.y = down.window,
                .x = across.window,
                .input = GetStrides(input),
                .output = {dense.image, dense.y * rows.stride, dense.x * columns.stride},
                .depth = input.dim(3),
                .depth_stride = 1,
                .first_tap = down.first_tap * columns.filter_size + across.first_tap,
                .tap_stride_y = rows.stride * columns.filter_size,
                .tap_stride_x = columns.stride,
                .images = input.dim(0),
                .padding_mode = builder.IsFiniteFilter(node.input(1)) ? kPaddingFastest : kPaddingIgnored},
               {}, y * dense.y + x * dense.x);
    }
  }
}

void LowerFullyConnected(LaunchListBuilder& builder, Node node) {
  const Filter filter = MakeUngroupedFilter(node);
  GemmLauncher(builder, node, filter, PrepareActivations(builder, node, filter.depth), node.input(2))
      .Add(MakeGemmParameters(node.output().count() / filter.columns, filter, false));
}

void LowerBatchMatmul(LaunchListBuilder& builder, Node node) {
  const Filter filter = MakeBatchedFilter(node);
  const GemmLauncher gemm(builder, node, filter, builder.GetOperand(node.input(0)), {});
  const int64_t rows = node.output().dim(-2);
  Loops batches;
  for (int axis = -1; axis >= 2 - node.output().rank(); --axis) {
    const auto get_stride = [&](Tensor tensor, int64_t matrix_stride) {
      return plugin::GetBroadcastStride(tensor.dims().first(tensor.rank() - 2), axis) * matrix_stride;
    };
    batches.AddOuterLoop(node.output().dim(axis - 2), {get_stride(node.input(0), rows * filter.depth),
                                                       get_stride(node.input(1), gemm.group_stride()),
                                                       get_stride(node.output(), rows * filter.columns)});
  }
  gemm.Add(MakeGemmParameters(rows, filter, node.Int("adj_x") != 0), batches);
}

}  // namespace tenon::opencl
