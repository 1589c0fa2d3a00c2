#include "core/place/work_estimator.h"

#include <algorithm>

#include "core/ops/op_def.h"

namespace tenon {
namespace {

// An image's side, or a sequence's length.
constexpr int64_t kAssumedExtent = 256;

}  // namespace

WorkEstimator::WorkEstimator(const Graph& graph) : graph_(graph) {
  for (const TensorId input : graph.inputs) {
    const std::optional<Shape>& shape = graph.tensors[input].shape;
    if (!shape || shape->size() < 2) continue;
    for (std::string& name : shape->front().GetSymbolNames()) batch_symbols_.insert(std::move(name));
  }
}

double WorkEstimator::EstimateExtent(const Dim& dim) const {
  if (dim.is_constant()) return static_cast<double>(dim.value());
  const Dim estimate =
      dim.Substitute([&](const std::string& name) { return batch_symbols_.contains(name) ? 1 : kAssumedExtent; });
  return std::max(1.0, std::min(static_cast<double>(estimate.value()), dim.range().high));
}

double WorkEstimator::EstimateAxisExtent(TensorId tensor, size_t axis_from_end) const {
  const std::optional<Shape>& shape = graph_.tensors[tensor].shape;
  return shape && axis_from_end < shape->size() ? std::max(1.0, EstimateExtent(shape->rbegin()[axis_from_end])) : 1;
}

double WorkEstimator::EstimateElementCount(TensorId tensor) const {
  if (tensor == kNoTensor || !graph_.tensors[tensor].shape) return 0;
  double count = 1;
  for (const Dim& dim : *graph_.tensors[tensor].shape) count *= EstimateExtent(dim);
  return count;
}

double WorkEstimator::EstimateBytes(TensorId tensor) const {
  return tensor == kNoTensor ? 0 : EstimateElementCount(tensor) * BitsOf(graph_.tensors[tensor].type) / 8;
}

double WorkEstimator::EstimateBytesMoved(const Node& node) const {
  if (node.def->operand_conversion == OperandConversion::kView) return 0;
  double written = 0;
  for (const TensorId output : node.outputs) written += EstimateBytes(output);
  // A lookup or a slice reads no more of its input than it writes.
  if (node.def->operand_conversion == OperandConversion::kDataMovement) return 2 * written;
  double read = 0;
  for (const TensorId input : node.inputs) read += EstimateBytes(input);
  return read + written;
}

double WorkEstimator::CountOperations(const Node& node) const {
  if (node.outputs.empty() || node.def->operand_conversion == OperandConversion::kView) return 0;
  const TensorId output = node.outputs[0];
  // Each weight is used once at each position of the tensor, whose last axis is the channels.
  const auto count_weight_operations = [&](TensorId tensor) {
    return 2 * EstimateElementCount(node.inputs[1]) * EstimateElementCount(tensor) / EstimateAxisExtent(tensor, 0);
  };
  if (node.op == "CONV_2D" || node.op == "CONV_3D" || node.op == "DEPTHWISE_CONV_2D" || node.op == "FULLY_CONNECTED") {
    return count_weight_operations(output);
  }
  if (node.op == "TRANSPOSE_CONV" || node.op == "CONV_3D_TRANSPOSE") return count_weight_operations(node.inputs[2]);
  if (node.op == "BATCH_MATMUL") {
    const double depth =
        EstimateAxisExtent(node.inputs[0], 0) * EstimateAxisExtent(node.inputs[0], 1) / EstimateAxisExtent(output, 1);
    return 2 * EstimateElementCount(output) * depth;
  }
  return EstimateElementCount(output);
}

}  // namespace tenon
