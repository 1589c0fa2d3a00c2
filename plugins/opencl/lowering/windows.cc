#include "lowering/windows.h"

#include <algorithm>

namespace tenon::opencl {
namespace {

// One for each vector of each pixel's channels.
int64_t CountPixelItems(Tensor image) { return CountElements(image.dims().first(3)) * CountVectors(image.dim(3)); }

// Each tap costs a load, as well as its arithmetic.
double CountWindowOperations(Tensor output, const Window& y, const Window& x) {
  constexpr double kTapOperations = 8;
  return kTapOperations * output.count() * std::min(y.taps, y.input) * std::min(x.taps, x.input);
}

void LowerResize(LaunchListBuilder& builder, Node node, Sampling sampling) {
  const plugin::ResizeAxis y(node, 1), x(node, 2);
  const ResizeParameters parameters = {.sampling = sampling,
                                       .y = {y.input_size, y.output_size, y.scale},
                                       .x = {x.input_size, x.output_size, x.scale},
                                       .channels = node.output().dim(3),
                                       .center_offset = y.center_offset};
  builder.Add(kResize, CountPixelItems(node.output()), parameters,
              {builder.GetOperand(node.input(0)), builder.GetOperand(node.output())});
}

}  // namespace

Window MakeKernelWindow(const plugin::WindowAxis& axis) {
  const Window window = {axis.input_size, axis.output_size, axis.filter_size,
                         axis.stride,     axis.dilation,    axis.padding_before};
  // Bounds every coordinate that a kernel forms, those in the padding included.
  Index::Check((window.output + kDepthwisePixels) * window.stride + window.taps * window.dilation);
  return window;
}

void LowerDepthwise(LaunchListBuilder& builder, Node node) {
  const Tensor input = node.input(0), filter = node.input(1), output = node.output();
  const auto [height, width] = plugin::GetWindow(node);
  const DepthwiseParameters parameters = {.y = MakeKernelWindow(height),
                                          .x = MakeKernelWindow(width),
                                          .input_channels = input.dim(3),
                                          .channels = output.dim(3),
                                          .multiplier = output.dim(3) / input.dim(3),
                                          .tiles_down = MakeDivisor(output.dim(1)),
                                          .tiles_across = MakeDivisor(CeilDiv(output.dim(2), kDepthwisePixels)),
                                          .vectors = MakeDivisor(CountVectors(output.dim(3))),
                                          .bounds = GetKernelBounds(node)};
  const int64_t items =
      output.dim(0) * parameters.tiles_down.value * parameters.tiles_across.value * parameters.vectors.value;
  builder.Add(kDepthwise, items, parameters,
              {builder.GetOperand(input), builder.GetOperand(filter), builder.GetOperand(node.input(2)),
               builder.GetOperand(output)},
              CountWindowOperations(output, parameters.y, parameters.x));
}

void LowerPool(LaunchListBuilder& builder, Node node, PoolKind kind) {
  const auto [height, width] = plugin::GetWindow(node);
  const PoolParameters parameters = {.kind = kind,
                                     .y = MakeKernelWindow(height),
                                     .x = MakeKernelWindow(width),
                                     .channels = node.output().dim(3),
                                     .bounds = GetKernelBounds(node)};
  builder.Add(kPool, CountPixelItems(node.output()), parameters,
              {builder.GetOperand(node.input(0)), builder.GetOperand(node.output())},
              CountWindowOperations(node.output(), parameters.y, parameters.x));
}

void LowerBilinear(LaunchListBuilder& builder, Node node) { LowerResize(builder, node, kBilinear); }

void LowerNearest(LaunchListBuilder& builder, Node node) {
  LowerResize(builder, node, node.Int("align_corners") ? kNearestRounded : kNearestBelow);
}

}  // namespace tenon::opencl
