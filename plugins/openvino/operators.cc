#include "operators.h"

#include <algorithm>
#include <array>
#include <limits>

#include "tenon/plugin/tflite.hpp"

namespace tenon::openvino {
namespace {

using plugin::Node;
using plugin::Tensor;
using plugin::UnsupportedReason;

// OpenVINO does not report an index that is out of range.
UnsupportedReason CheckGather(Node node) {
  const Tensor indices = node.input(1);
  if (node.Int("batch_dims") != 0) return "batch_dims is not 0, on which OpenVINO crashes";
  if (auto reason = plugin::CheckConstant(indices)) return reason;
  if (auto reason = plugin::CheckType(indices, {TENON_INT32})) return reason;
  const int64_t extent = node.input(0).dim(static_cast<int>(node.Int("axis")));
  const auto is_in_range = [&](int32_t index) { return index >= 0 && index < extent; };
  if (std::ranges::all_of(std::span(indices.data<int32_t>(), indices.count()), is_in_range)) return {};
  return "an index may be out of range, which OpenVINO would not report";
}

// With half_pixel_centers, OpenVINO breaks ties between two pixels the other way. A whole scale factor has none.
UnsupportedReason CheckNearestResize(Node node) {
  const auto has_whole_factor = [&](int axis) {
    const int64_t before = node.input(0).dim(axis), after = node.output().dim(axis);
    return before > 0 && after > 0 && after % before == 0;
  };
  if (node.Int("half_pixel_centers") == 0 || (has_whole_factor(1) && has_whole_factor(2))) return {};
  return "half_pixel_centers is set; expected a constant, whole scale factor with it";
}

// OpenVINO adds the terms of a sum one after another, in float32. Unknown dimensions count as 1.
UnsupportedReason CheckSumLength(Node node) {
  constexpr int64_t kMaxTermCount = int64_t{1} << 15;
  const std::string_view op = node.op();
  int64_t term_count = 1;
  const auto multiply = [&](int64_t extent) {
    term_count = std::min(term_count * std::clamp<int64_t>(extent, 1, kMaxTermCount + 1), kMaxTermCount + 1);
  };
  if (op == "SUM" || op == "MEAN") {
    for (const int64_t axis : node.Resolved("axes")) multiply(axis < 0 ? 1 : node.input(0).dim(static_cast<int>(axis)));
  } else if (op == "AVERAGE_POOL_2D") {
    std::ranges::for_each(std::array{node.Int("filter_height"), node.Int("filter_width")}, multiply);
  } else if (op == "DEPTHWISE_CONV_2D") {
    std::ranges::for_each(node.input(1).dims().first(3), multiply);
  } else if (op == "INSTANCE_NORM") {
    std::ranges::for_each(
        node.input(0).dims().subspan(node.input(0).rank() == 4 ? 1 : 2).first(node.input(0).rank() - 2), multiply);
  } else if (op == "CONV_2D" || op == "TRANSPOSE_CONV" || op == "FULLY_CONNECTED") {
    std::ranges::for_each(node.input(1).dims().subspan(1), multiply);
  } else if (op == "BATCH_MATMUL" || op == "SOFTMAX" || op == "LOG_SOFTMAX" || op == "RMS_NORM") {
    multiply(node.input(0).dim(node.Int("adj_x") != 0 ? -2 : -1));
  }
  if (term_count <= kMaxTermCount) return {};
  return std::string(op) + " sums over 2^15 terms, for which OpenVINO loses too many digits";
}

// LiteRT and the reference kernels round the input of these dynamic-range layers, and some models depend on that.
UnsupportedReason CheckInputIsNotRounded(Node node) {
  const size_t scale_count = node.input(1).scales().size();
  const bool is_rounded =
      node.op() == "CONV_2D" ? scale_count > 1 : scale_count > 0 && node.Int("asymmetric_quantize_inputs") != 0;
  if (!is_rounded) return {};
  return "this dynamic-range layer rounds its input to 8 bits, which OpenVINO would not do";
}

// Over an image's few channels, OpenVINO's SOFTMAX is 20 times slower than the operators that core fused into it.
UnsupportedReason CheckSoftmax(Node node) {
  constexpr int64_t kMinChannelCount = 8;
  const Tensor input = node.input(0);
  if (input.rank() != 4 || input.dim(3) < 0 || input.dim(3) >= kMinChannelCount) return {};
  return "the image has " + std::to_string(input.dim(3)) + " channels; OpenVINO's SOFTMAX is slow below 8";
}

// At fixed shapes, OpenVINO pads with 0 unless the value is a constant.
UnsupportedReason CheckPadValue(Node node) { return plugin::CheckConstant(node.input(2)); }

// The export writes this layer's activation as an operator of its own.
UnsupportedReason CheckSeparateActivation(Node node) {
  if (node.activation() != "RELU_N1_TO_1") return {};
  return "fused activation is RELU_N1_TO_1, which OpenVINO lacks as an operator";
}

struct Operator {
  std::string_view op;
  UnsupportedReason (*check)(Node) = nullptr;
};

// clang-format off
constexpr Operator kOperators[] = {
    {"ABS"}, {"ADD"}, {"ADD_N"}, {"AVERAGE_POOL_2D"}, {"BATCH_MATMUL"}, {"BATCH_TO_SPACE_ND"}, {"BROADCAST_TO"},
    {"CAST"}, {"CEIL"}, {"CONCATENATION"}, {"CONV_2D", CheckInputIsNotRounded}, {"COS"}, {"Convolution2DTransposeBias"},
    {"DEPTHWISE_CONV_2D"}, {"DEPTH_TO_SPACE"}, {"DIV"}, {"ELU"}, {"EQUAL"}, {"EXP"}, {"EXPAND_DIMS"}, {"FILL"},
    {"FLOOR"}, {"FULLY_CONNECTED", CheckInputIsNotRounded}, {"GATHER", CheckGather}, {"GELU"}, {"GREATER"},
    {"GREATER_EQUAL"}, {"HARD_SWISH"}, {"INSTANCE_NORM"}, {"LEAKY_RELU"}, {"LESS"}, {"LESS_EQUAL"}, {"LOG"},
    {"LOGISTIC"}, {"LOG_SOFTMAX"}, {"MAXIMUM"}, {"MAX_POOL_2D"}, {"MEAN"}, {"MINIMUM"}, {"MIRROR_PAD"}, {"MUL"},
    {"NEG"}, {"NOT_EQUAL"}, {"PACK"}, {"PAD", CheckPadValue}, {"PADV2", CheckPadValue}, {"POW"}, {"PRELU"},
    {"REDUCE_MAX"}, {"REDUCE_MIN"}, {"RELU"}, {"RELU6"}, {"RESHAPE"}, {"RESIZE_BILINEAR"},
    {"RESIZE_NEAREST_NEIGHBOR", CheckNearestResize}, {"REVERSE_V2"}, {"RMS_NORM"}, {"RSQRT"}, {"SELECT_V2"}, {"SIN"},
    {"SLICE"}, {"SOFTMAX", CheckSoftmax}, {"SPACE_TO_BATCH_ND"}, {"SPACE_TO_DEPTH"}, {"SPLIT"}, {"SPLIT_V"}, {"SQRT"},
    {"SQUARE"}, {"SQUARED_DIFFERENCE"}, {"SQUEEZE"}, {"STRIDED_SLICE"}, {"SUB"}, {"SUM"}, {"TANH"}, {"TILE"},
    {"TRANSPOSE"}, {"TRANSPOSE_CONV", CheckSeparateActivation}, {"UNPACK"},
};
// clang-format on

// OpenVINO rounds quantized tensors differently, and computes on integers in float32 or 32 bits.
UnsupportedReason CheckTypes(Node node) {
  const bool is_comparison = node.op().contains("EQUAL") || node.op() == "LESS" || node.op() == "GREATER";
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const Tensor data = is_comparison ? node.input(0) : node.output(i);
    if (auto reason = plugin::CheckType(data, {TENON_FLOAT32})) return reason;
  }
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Tensor input = node.input(i);
    if (!input || input.is_constant() || input.type() == TENON_BOOL) continue;
    if ((input.raw().flags & TENON_TENSOR_KNOWN_WHEN_SIZED) != 0) {
      if (auto reason = plugin::CheckType(input, {TENON_INT32, TENON_INT64})) return reason;
    } else if (auto reason = plugin::CheckType(input, {TENON_FLOAT32})) {
      return reason;
    }
  }
  return {};
}

UnsupportedReason CheckNodeSupport(Node node) {
  return plugin::CheckOperator(kOperators, node, [](const Operator& row, Node node) -> UnsupportedReason {
    if (auto reason = CheckTypes(node)) return reason;
    if (auto reason = CheckSumLength(node)) return reason;
    return row.check ? row.check(node) : std::nullopt;
  });
}

// Marks the tensors that reach a window with SAME padding, directly or through transposes.
std::vector<bool> FindSamePaddedTensors(plugin::Graph graph) {
  std::vector<bool> is_same_padded(graph.tensor_count());
  for (uint32_t index = graph.node_count(); index-- > 0;) {
    const Node node = graph.node(index);
    const bool is_window =
        node.op().ends_with("CONV_2D") || node.op().ends_with("POOL_2D") || node.op() == "TRANSPOSE_CONV";
    const bool pads = is_window ? node.Text("padding", "SAME") == "SAME"
                                : node.op() == "TRANSPOSE" && is_same_padded[node.output().id()];
    if (pads) is_same_padded[node.input(node.op() == "TRANSPOSE_CONV" ? 2 : 0).id()] = true;
  }
  return is_same_padded;
}

}  // namespace

void QueryNodes(plugin::Graph graph, plugin::Verdicts verdicts) {
  const std::vector<bool> is_same_padded = FindSamePaddedTensors(graph);
  for (uint32_t index = 0; index < graph.node_count(); ++index) {
    const Node node = graph.node(index);
    if (!node.is_offered()) continue;
    UnsupportedReason reason = CheckNodeSupport(node);
    if (!reason && node.op().starts_with("PAD") && is_same_padded[node.output().id()]) {
      reason = "a window with SAME padding follows, into which OpenVINO would merge and lose this padding";
    }
    if (!reason) reason = plugin::CheckTfliteExport(graph, index);
    reason ? verdicts.Decline(index, *reason) : verdicts.Accept(index);
  }
}

// OpenVINO ignores STRIDED_SLICE's `offset`. The export of a sized graph does not use it.
bool NeedsFixedShapes(Node node) { return node.Int("offset") != 0; }

void RequireSupportedSizes(plugin::Graph sized) {
  for (uint32_t index = 0; index < sized.node_count(); ++index) {
    if (const UnsupportedReason reason = CheckSumLength(sized.node(index)))
      throw plugin::Failure(TENON_UNSUPPORTED, *reason);
  }
  for (uint32_t id = 0; id < sized.tensor_count(); ++id) {
    const Tensor tensor = sized.tensor(static_cast<int32_t>(id));
    const int64_t count = tensor.count();
    if (count > 0 && count <= std::numeric_limits<int32_t>::max() / 4) continue;
    throw plugin::Failure(TENON_UNSUPPORTED, plugin::DescribeTensor(tensor) + " has " + std::to_string(count) +
                                                 " elements; expected at least 1, and under 2^29");
  }
}

}  // namespace tenon::openvino
