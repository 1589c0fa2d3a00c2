#include "lowering/reductions.h"

#include <algorithm>

namespace tenon::opencl {
namespace {

// How much one pass combines: along a row, where a reduction group shares the work, and down a column.
constexpr int64_t kRowRun = 1024;
constexpr int64_t kColumnRun = 64;

// The reduction of an empty axis is never an infinity.
float GetInitialValue(BinaryFunction function, bool is_empty) {
  const float largest = is_empty ? std::numeric_limits<float>::max() : kInfinity;
  switch (function) {
    case kMultiply: return 1;
    case kMaximum: return -largest;
    case kMinimum: return largest;
    default: return 0;
  }
}

// Reduces the middle axis of [outer, length, inner].
struct ReductionSpan {
  int64_t outer, length, inner;
};

// Neighbouring axes are reduced together, from the innermost outwards. There is always at least one span.
std::vector<ReductionSpan> GetReductionSpans(DimsView dims, DimsView axes) {
  Dims kept(dims.begin(), dims.end());
  std::vector<ReductionSpan> spans;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const ReductionSpan span = {CountElements(DimsView(kept).first(*axis)), kept[*axis],
                                CountElements(DimsView(kept).subspan(*axis + 1))};
    kept[*axis] = 1;
    if (!spans.empty() && spans.back().inner == span.inner) {
      spans.back() = {span.outer, span.length * spans.back().length, span.inner};
    } else if (span.length != 1) {
      spans.push_back(span);
    }
  }
  if (CountElements(dims) == 0) return {{1, 0, CountElements(kept)}};
  if (spans.empty()) return {{1, 1, CountElements(kept)}};
  return spans;
}

void AddReductionForNode(LaunchListBuilder& builder, Node node, BinaryFunction function, int64_t divisor) {
  AddReduction(builder, function, {builder.GetOperand(node.input(0)), node.input(0).dims()}, node.Resolved("axes"),
               builder.GetOperand(node.output()), static_cast<float>(divisor));
}

// A reduction group for each row of the last axis.
int64_t CountRowItems(const LaunchListBuilder& builder, Tensor tensor) {
  return tensor.count() / tensor.dim(-1) * builder.tuning().reduction_group_size;
}

// A scale or a bias has a value for each channel, or one for all.
int64_t GetChannelStride(Tensor values) { return values && values.count() > 1 ? 1 : 0; }

}  // namespace

void AddReduction(LaunchListBuilder& builder, BinaryFunction function, Array input, DimsView axes, Operand output,
                  float divisor) {
  const std::vector<ReductionSpan> spans = GetReductionSpans(input.dims, axes);
  Operand from = input.operand;
  for (const ReductionSpan& span : spans) {
    const int64_t run = span.inner == 1 ? kRowRun : kColumnRun;
    const int64_t items_per_chunk = span.inner == 1 ? builder.tuning().reduction_group_size : CountVectors(span.inner);
    int64_t length = span.length;
    do {
      const int64_t chunk_count = std::max<int64_t>(CeilDiv(length, run), 1);
      const bool is_last = chunk_count == 1 && &span == &spans.back();
      const Operand to = is_last ? output : builder.AddTemporary(span.outer * chunk_count * span.inner);
      const ReduceParameters parameters = {function,
                                           length,
                                           span.inner,
                                           run,
                                           chunk_count,
                                           GetInitialValue(function, length == 0),
                                           is_last ? divisor : 1};
      builder.Add(kReduce, span.outer * chunk_count * items_per_chunk, parameters, {from, to},
                  kElementOperations * span.outer * length * span.inner);
      from = to;
      length = chunk_count;
    } while (length > 1);
  }
}

void LowerReduction(LaunchListBuilder& builder, Node node, BinaryFunction function) {
  AddReductionForNode(builder, node, function, 1);
}

void LowerMean(LaunchListBuilder& builder, Node node) {
  AddReductionForNode(builder, node, kAdd, node.input(0).count() / node.output().count());
}

void LowerSoftmax(LaunchListBuilder& builder, Node node) {
  const Tensor input = node.input(0);
  const SoftmaxParameters parameters = {input.dim(-1), node.op() == "LOG_SOFTMAX", node.Float("beta", 1)};
  builder.Add(kSoftmax, CountRowItems(builder, input), parameters,
              {builder.GetOperand(input), builder.GetOperand(node.output())}, kElementOperations * input.count());
}

void LowerRowNorm(LaunchListBuilder& builder, Node node) {
  const Tensor input = node.input(0), scale = node.input(1), bias = node.input(2);
  const bool is_l2 = node.op() == "L2_NORMALIZATION";
  const NormalizeParameters parameters = {.length = input.dim(-1),
                                          .is_centred = node.op() == "tenon.layer_norm",
                                          .scale_stride = GetChannelStride(scale),
                                          .bias_stride = GetChannelStride(bias),
                                          .divisor = is_l2 ? 1 : static_cast<float>(input.dim(-1)),
                                          .epsilon = node.Float("epsilon"),
                                          .min_norm = is_l2 ? 1e-6F : 0,
                                          .bounds = GetKernelBounds(node)};
  builder.Add(kNormalize, CountRowItems(builder, input), parameters,
              {builder.GetOperand(input), builder.GetOperand(scale), builder.GetOperand(bias),
               builder.GetOperand(node.output())},
              kElementOperations * input.count());
}

// Inputs are [batch, height, width, channels] or [batch, channels, length].
void LowerInstanceNorm(LaunchListBuilder& builder, Node node) {
  const Tensor tensor = node.input(0);
  const bool has_channels_last = tensor.rank() == 4;
  const Dims axes = has_channels_last ? Dims{1, 2} : Dims{2};
  Dims kept(tensor.dims().begin(), tensor.dims().end());
  for (const int64_t axis : axes) kept[axis] = 1;
  const auto per_channel = [&](Tensor values) {
    return has_channels_last ? Dims{values.count()} : Dims{values.count(), 1};
  };
  const int64_t instances = CountElements(kept), terms = tensor.count() / instances;

  const Array input = {builder.GetOperand(tensor), tensor.dims()},
              output = {builder.GetOperand(node.output()), tensor.dims()};
  const Array mean = {builder.AddTemporary(instances), kept}, factor = {builder.AddTemporary(instances), kept};
  AddReduction(builder, kAdd, input, axes, mean.operand, static_cast<float>(terms));
  AddBinary(builder, kSquaredDifference, input, mean, output);
  AddReduction(builder, kAdd, output, axes, factor.operand, static_cast<float>(terms));
  AddUnary(builder, {kRsqrt, instances, node.Float("epsilon"), kUnbounded}, factor.operand, factor.operand);
  AddBinary(builder, kMultiply, factor, {builder.GetOperand(node.input(1)), per_channel(node.input(1))}, factor);
  AddBinary(builder, kSubtract, input, mean, output);
  AddBinary(builder, kMultiply, output, factor, output);
  AddBinary(builder, kAdd, output, {builder.GetOperand(node.input(2)), per_channel(node.input(2))}, output,
            GetKernelBounds(node));
}

}  // namespace tenon::opencl
