#include "lowering/layers.h"

#include <ranges>

#include "highway/steps/chain.h"
#include "highway/steps/rounded_input.h"
#include "lowering/composites.h"
#include "lowering/dynamic_range.h"
#include "lowering/method.h"
#include "lowering/packing.h"

namespace tenon::xnnpack {
namespace {

QuantizedAddition MakeQuantizedAddition(Tensor sum, ActivationBounds bounds, Tensor addend, Tensor output) {
  const float sum_scale = sum.scales()[0] / output.scales()[0], scale = addend.scales()[0] / output.scales()[0];
  const auto get_zero_point = [](Tensor tensor) { return static_cast<float>(tensor.zero_points()[0]); };
  return {bounds.min,
          bounds.max,
          sum_scale,
          {scale, get_zero_point(output) - sum_scale * get_zero_point(sum) - scale * get_zero_point(addend)}};
}

// The host marks most as tenon.convolution_add. It cannot mark an ADD in or after a model's own composite, or after a
// BATCH_MATMUL, so those are recognized by their shapes.
bool IsResidualAdd(const Builder& builder, Node node) {
  if (node.op() != "ADD") return false;
  const std::optional<Node> composite = builder.FindComposite(node);
  const auto get_dims = [&](size_t operand) {
    return node.input(operand).dims() | std::views::drop_while([](int64_t dim) { return dim == 1; });
  };
  return (composite && IsConvolutionAdd(*composite)) || std::ranges::equal(get_dims(0), get_dims(1));
}

bool IsReshapeBeforeResidualAdd(const Builder& builder, Node reshape) {
  if (reshape.op() != "RESHAPE" || !IsFloat(reshape.output())) return false;
  const std::optional<Node> next = builder.FindSingleConsumer(reshape.output());
  return next && IsResidualAdd(builder, *next);
}

// Fuses a residual ADD, and then a float clamp, into the layer's epilogue if each is its input's only consumer.
// `result` is the layer's output so far. Returns the output of the last fused node.
Tensor FuseEpilogue(Builder& builder, Tensor result, Layer& layer) {
  while (IsFloat(result) ? layer.bounds == ActivationBounds() : result.type() == TENON_INT8) {
    const std::optional<Node> next = builder.FindSingleConsumer(result);
    if (!next || next->output().type() != result.type()) break;
    if (layer.addend < 0 && IsResidualAdd(builder, *next)) {
      const Tensor addend = next->input(next->input(0).id() == result.id() ? 1 : 0);
      if (!IsFloat(result)) layer.addition = MakeQuantizedAddition(result, layer.bounds, addend, next->output());
      layer.addend = addend.id();
      layer.bounds = GetStoredActivationBounds(*next);
    } else if (IsFloat(result) && GetClampBounds(*next) != ActivationBounds()) {
      layer.bounds = GetClampBounds(*next);
    } else if (layer.addend >= 0 || !IsReshapeBeforeResidualAdd(builder, *next)) {
      break;
    }
    builder.MarkLowered(*next);
    result = next->output();
  }
  layer.output = result.id();
  return result;
}

// Fuses a MUL of `result` by a constant for each channel, which a normalized GEMM applies at no cost. Returns the
// output of the last fused node.
Tensor FuseColumnFactors(Builder& builder, Tensor result, GemmPlan& plan) {
  Layer& layer = plan.layer;
  const std::optional<Node> next = builder.FindSingleConsumer(result);
  if (!plan.weights.normalized.gemm || layer.bounds != ActivationBounds() || !next || next->op() != "MUL")
    return result;
  const Tensor constant = next->input(next->input(0).id() == result.id() ? 1 : 0);
  if (!constant.is_constant() || !IsFloat(constant) || constant.count() != layer.channels ||
      constant.dim(-1) != layer.channels || result.dim(-1) != layer.channels) {
    return result;
  }
  // Other factors could overflow or underflow once they are applied to the sum and the bias separately.
  const std::span factors(constant.data<float>(), layer.channels);
  const auto is_moderate = [](float factor) {
    return factor == 0 || (std::abs(factor) > 0x1p-40f && std::abs(factor) < 0x1p20f);
  };
  if (!std::ranges::all_of(factors, is_moderate)) return result;
  plan.column_factors = std::make_shared<float[]>(2 * layer.channels + plan.kernels->lanes);
  float* const bias = std::ranges::copy(factors, plan.column_factors.get()).out;
  std::ranges::transform(factors, std::span(layer.bias, layer.channels), bias, std::multiplies());
  layer.bias = bias;
  layer.bounds = GetActivationBounds(*next);
  builder.MarkLowered(*next);
  return next->output();
}

template <class StepType, class Plan>
void AddLayers(Builder& builder, Node first, const Layer& last, const Plan& plan) {
  const int32_t input = first.input(0).id();
  Operation operation = {.inputs = {input}, .outputs = {last.output}, .instantiate = MakeStepFactory<StepType>(plan)};
  if (NeedsRoundedInput(first)) {
    operation.instantiate =
        MakeStepFactory<RoundedInputStep>(RoundedInputPlan{builder.kernels(), input, std::move(operation.instantiate)});
  }
  if (last.addend >= 0) {
    operation.inputs.push_back(last.addend);
    operation.overwritable.push_back(last.addend);
  }
  builder.Add(std::move(operation));
}

// The node to run as a GEMM: `node` itself, or the pointwise convolution after a depthwise one.
std::optional<Node> FindGemmNode(const Builder& builder, Node node) {
  const Method method = ChooseMethod(builder, node);
  if (method == Method::kGemm) return node;
  const std::optional<Node> next =
      method == Method::kDepthwise ? builder.FindSingleConsumer(node.output()) : std::nullopt;
  const bool is_pointwise = next && next->op() == "CONV_2D" && IsPointwise(*next);
  return is_pointwise && ChooseMethod(builder, *next) == Method::kGemm ? next : std::nullopt;
}

DepthwisePlan PlanDepthwise(Builder& builder, Node node) {
  const Filter filter = GetLayerFilter(node);
  return {builder.kernels(), DescribeLayer(builder, node, filter), PackDepthwise(builder, node, filter)};
}

PackedMatrix PackGemmWeights(Builder& builder, Node node, const Filter& filter) {
  if (CanUseDotProducts(builder, node)) return PackColumns(builder, node, filter);
  if (const auto normalized = PackNormalized(builder, node, filter, ChooseNormalizedGemm(builder, node)))
    return *normalized;
  return PackMatrix(builder, node, filter, ChoosePackedFormat(builder, node), GetGroupCount(node));
}

GemmPlan PlanGemm(Builder& builder, Node node) {
  const Filter filter = GetLayerFilter(node);
  return {.kernels = builder.kernels(),
          .layer = DescribeLayer(builder, node, filter),
          .weights = PackGemmWeights(builder, node, filter),
          .uses_im2col = !IsPointwise(node)};
}

bool IsConvolution(Node node) { return node.op() == "CONV_2D" || node.op() == "DEPTHWISE_CONV_2D"; }

// Lowers `node`, and each convolution after it that alone reads the one before.
void LowerChain(Builder& builder, Node node) {
  const Node first = node;
  ChainPlan chain;
  while (const std::optional<Node> gemm_node = FindGemmNode(builder, node)) {
    builder.MarkLowered(node);
    builder.MarkLowered(*gemm_node);
    GemmPlan& plan = chain.emplace_back(PlanGemm(builder, *gemm_node));
    if (node.op() == "DEPTHWISE_CONV_2D") plan.depthwise = PlanDepthwise(builder, node);
    const Tensor product = FuseColumnFactors(builder, gemm_node->output(), plan);
    const std::optional<Node> next = builder.FindSingleConsumer(FuseEpilogue(builder, product, plan.layer));
    if (!next || !IsConvolution(node) || !IsConvolution(*next) || plan.layer.addend >= 0) break;
    if (NeedsRoundedInput(*next)) break;
    node = *next;
  }
  AddLayers<ChainStep>(builder, first, chain.back().layer, chain);
}

WinogradPlan PlanWinograd(Builder& builder, Node node) {
  const Filter filter = GetLayerFilter(node);
  WinogradPlan plan = {builder.kernels(), DescribeLayer(builder, node, filter), ChooseTileSide(builder, node),
                       filter.values.dim(3), filter.values};
  PackWinograd(builder, node, filter, ChooseNormalizedGemm(builder, node), plan);
  return plan;
}

template <class StepType, class Plan>
void AddLayer(Builder& builder, Node node, Plan plan) {
  FuseEpilogue(builder, node.output(), plan.layer);
  AddLayers<StepType>(builder, node, plan.layer, plan);
}

}  // namespace

bool LowerToHighwayKernels(Builder& builder, Node node) {
  if (const std::optional<DynamicRangePlan> plan = PlanDynamicRangeMatmul(builder, node)) {
    AddLayer<DynamicRangeStep>(builder, node, *plan);
    return true;
  }
  const Method method = ChooseMethod(builder, node);
  if (FindGemmNode(builder, node)) {
    LowerChain(builder, node);
  } else if (method == Method::kDepthwise) {
    AddLayer<DepthwiseStep>(builder, node, PlanDepthwise(builder, node));
  } else if (method == Method::kWinograd) {
    AddLayer<WinogradStep>(builder, node, PlanWinograd(builder, node));
  }
  return method != Method::kXnn;
}

}  // namespace tenon::xnnpack
