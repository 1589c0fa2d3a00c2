#include "lowering/convolution.h"

#include "lowering/layers.h"
#include "lowering/method.h"
#include "lowering/packing.h"
#include "xnn/layer_tiling.h"

namespace tenon::xnnpack {
namespace {

bool IsDepthwise(Node node) { return node.op() == "DEPTHWISE_CONV_2D"; }

bool CoversStride(const WindowAxis& axis) { return axis.effective_filter_size() >= axis.stride; }

// XNNPACK computes extents and padding in 32 bits.
UnsupportedReason CheckFilterExtent(const Window& window) {
  const int64_t extent = std::max(window.height.effective_filter_size(), window.width.effective_filter_size());
  if (extent <= (1 << 20)) return {};
  return "the dilated filter spans " + std::to_string(extent) + " pixels on an axis; expected at most 2^20";
}

// The parameters of XNNPACK's convolution that depend on the input's shape.
struct ShapeParameters {
  explicit ShapeParameters(Node node) {
    if (LayerTiling(node).is_tiled()) return;  // A tile's input includes its padding.
    if (GetLayerFilter(node).IsDynamicOn(node.input(0))) batch = node.input(0).dim(0);
    // XNNPACK can work out SAME itself at each size, but gets it wrong if the window can stop short of the edge.
    const Window window = GetWindow(node);
    if (node.Text("padding", "SAME") == "SAME" && CoversStride(window.height) && CoversStride(window.width) &&
        window.tap_count() > 1) {
      flags = XNN_FLAG_TENSORFLOW_SAME_PADDING;
      return;
    }
    top = window.height.padding_before;
    bottom = window.height.padding_after;
    left = window.width.padding_before;
    right = window.width.padding_after;
  }

  uint32_t top = 0, right = 0, bottom = 0, left = 0, flags = 0;
  int64_t batch = 1;  // XNNPACK sizes a dynamic-range convolution's buffers for its first batch.
};

int64_t GetConvolutionCost(Node node) { return GetLayerFilter(node).depth(); }

// Until the image's channels are known, the ungrouped case is packed.
int64_t GetInputChannelCount(Node node) { return node.input(node.input(0).dim(3) < 0 ? 1 : 0).dim(3); }

int64_t GetPackedGroupCount(Node node) {
  return GetInputChannelCount(node) / (IsDepthwise(node) ? 1 : node.input(1).dim(3));
}

void DefineConvolution(Subgraph& subgraph, Node node) {
  const Filter filter = GetLayerFilter(node);
  const auto [rows, columns] = GetWindow(node);
  const auto [top, right, bottom, left, flags, batch] = ShapeParameters(node);
  const auto [min, max] = GetActivationBounds(node);
  const auto [input, values, bias] = DefineFilterOperands(subgraph, filter, node.input(0), subgraph.DefineInput(0));
  const int64_t channels = GetInputChannelCount(node), groups = GetPackedGroupCount(node);
  CheckXnnStatus(IsDepthwise(node)
                     ? xnn_define_depthwise_convolution_2d(
                           subgraph.get(), top, right, bottom, left, rows.filter_size, columns.filter_size, rows.stride,
                           columns.stride, rows.dilation, columns.dilation, filter.channels() / groups, channels, min,
                           max, input, values, bias, subgraph.DefineOutput(), flags)
                     : xnn_define_convolution_2d(
                           subgraph.get(), top, right, bottom, left, rows.filter_size, columns.filter_size, rows.stride,
                           columns.stride, rows.dilation, columns.dilation, groups, channels / groups,
                           filter.channels() / groups, min, max, input, values, bias, subgraph.DefineOutput(), flags),
                 "define a convolution");
}

Dims GetTileInputDims(Node sized, size_t operand) {
  const LayerTiling tiling(sized);
  if (!tiling.is_tiled()) return Dims(sized.input(operand).dims());
  return {1, tiling.input_height(), tiling.input_width(), sized.input(operand).dim(3)};
}

std::vector<int64_t> GetConvolutionStaticParameters(Node node) {
  const auto [top, right, bottom, left, flags, batch] = ShapeParameters(node);
  return {top, right, bottom, left, flags, batch, node.input(0).dim(3)};
}

}  // namespace

UnsupportedReason CheckConvolutionSupport(Node node) {
  if (UnsupportedReason reason = CheckFilterSupport(GetLayerFilter(node), GetLayerInput(node), node.output()))
    return reason;
  if (node.op() == "TRANSPOSE_CONV" && NeedsIntegerBias(node)) {
    return "the bias exceeds 2^18 times the output scale; expected at most that";
  }
  return CheckFilterExtent(GetWindow(node));
}

void LowerConvolution(Builder& builder, Node node) {
  if (LowerToHighwayKernels(builder, node)) return;
  builder.AddXnnLayer(node, {.define = DefineConvolution,
                             .get_input_dims = GetTileInputDims,
                             .get_static_parameters = GetConvolutionStaticParameters,
                             .get_cost = GetConvolutionCost,
                             .get_group_count = GetPackedGroupCount});
}

void LowerTransposed(Builder& builder, Node node) {
  const TransposedConvolutionPlan plan = PlanTransposedConvolution(builder, node);
  builder.Add({.inputs = {plan.layer.input},
               .outputs = {plan.layer.output},
               .instantiate = MakeStepFactory<TransposedConvolutionStep>(plan)});
}

}  // namespace tenon::xnnpack
