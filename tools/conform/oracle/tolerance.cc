#include "tools/conform/oracle/tolerance.h"

#include <algorithm>
#include <cmath>

#include "core/ops/op_def.h"

namespace tenon::conform {
namespace {

using Values = std::vector<float>;

constexpr float kExactError = 4e-6F;
constexpr float kDefaultError = 1e-5F;
constexpr float kFloat16Error = 0x1p-7F;
constexpr float kReducedError = 0x1p-5F;

bool IsOneOf(std::string_view op, std::initializer_list<std::string_view> names) {
  return std::ranges::contains(names, op);
}

bool SumsProducts(const Node& node) {
  return IsOneOf(node.op, {"CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "CONV_3D_TRANSPOSE",
                           "Convolution2DTransposeBias", "FULLY_CONNECTED", "BATCH_MATMUL"});
}

float GetMaxMagnitude(const Values& values) {
  float max_magnitude = 0;
  for (const float value : values)
    max_magnitude = std::isfinite(value) ? std::max(max_magnitude, std::abs(value)) : max_magnitude;
  return max_magnitude;
}

// Computes the tolerance of a node's outputs from the tolerances of its operands.
class NodeTolerance {
 public:
  NodeTolerance(const ReferenceEvaluation& evaluation, NodeId id, Precision precision,
                const std::vector<Tolerance>& known)
      : evaluation_(evaluation),
        graph_(evaluation.test_graph().graph),
        id_(id),
        node_(graph_.nodes[id]),
        precision_(precision) {
    for (const TensorId input : node_.inputs) errors_.push_back(input == kNoTensor ? Values() : known[input].allowed);
    if (SumsProducts(node_)) AllowForDynamicRange();
    has_inexact_operand_ = !std::ranges::all_of(errors_, &Values::empty);
  }

  Tolerance Compute(TensorId output) {
    const Tensor& tensor = graph_.tensors[output];
    if (!IsReal(tensor) && tensor.type != DataType::kComplex64) return {};
    const bool is_copy = CopiesElements(tensor);
    if (is_copy && !has_inexact_operand_) return {};
    const Values expected = evaluation_.GetDequantizedValues(output);
    Tolerance tolerance = {has_inexact_operand_ ? PropagateErrors() : Values(expected.size())};
    if (is_copy) return tolerance;
    if (!tensor.quantization) {
      const float own_error = GetRelativeError(tensor) * ComputeScale(expected);
      for (float& allowed : tolerance.allowed) allowed += own_error;
      return tolerance;
    }
    const float step = tensor.quantization->scales[0];
    for (float& allowed : tolerance.allowed) allowed = (std::ceil(allowed / step - 0.01F) + 1) * step;
    if (!has_inexact_operand_ && node_.outputs.size() == 1)
      tolerance.unrounded = evaluation_.EvaluateNode(id_, GetOperands());
    return tolerance;
  }

 private:
  // The operands that are multiplied: the data, then the weights.
  std::pair<size_t, size_t> GetFactorIndices() const { return {node_.op.contains("TRANSPOSE") ? 2 : 0, 1}; }

  // With quantized weights, the reference and the plugin may each quantize float inputs to 8 bits, with different
  // rounding.
  void AllowForDynamicRange() {
    const auto [data, weights] = GetFactorIndices();
    if (graph_.tensors[node_.inputs[data]].quantization || !graph_.tensors[node_.inputs[weights]].quantization) return;
    const Values values = evaluation_.GetDequantizedValues(node_.inputs[data]);
    const float step = (GetMaxMagnitude(values) + GetMaxMagnitude(errors_[data])) / 127;
    errors_[data].resize(values.size());
    for (float& error : errors_[data]) error += step;
  }

  bool CopiesElements(const Tensor& output) const {
    const OperandConversion operand_conversion = node_.def->operand_conversion;
    const bool moves = operand_conversion == OperandConversion::kDataMovement ||
                       operand_conversion == OperandConversion::kView || node_.op == "GATHER";
    if (!moves || !output.quantization) return moves && precision_ != Precision::kReduced;
    return std::ranges::all_of(node_.inputs, [&](TensorId id) {
      const Quantization* quantization = id == kNoTensor ? nullptr : graph_.tensors[id].quantization.get();
      return quantization == nullptr || *quantization == *output.quantization;
    });
  }

  float GetRelativeError(const Tensor& output) const {
    if (precision_ == Precision::kReduced) return kReducedError;
    if (output.type == DataType::kFloat16) return kFloat16Error;
    return ComputeGrowthFactor() * (precision_ == Precision::kExact ? kExactError : kDefaultError);
  }

  // The data is of the order of 1, so results that are all far smaller have come from cancellation or a clamp.
  float ComputeScale(const Values& expected) {
    float scale = std::max(1.0F, GetMaxMagnitude(expected));
    if (IsOneOf(node_.op, {"SUM", "MEAN"})) scale = std::max(scale, GetMaxMagnitude(GetOperands()[0]));
    if (node_.op == "SUM") scale = std::max(scale, GetMaxMagnitude(GetOperands()[0]) * std::sqrt(CountTerms()));
    if (node_.attributes.Text("fused_activation_function", "NONE") != "NONE" && node_.outputs.size() == 1) {
      scale = std::max(scale, GetMaxMagnitude(evaluation_.EvaluateNode(id_, GetOperands(), /*omits_activation=*/true)));
    }
    return scale;
  }

  // An upper bound on the number of terms summed for one output element, or 1 if that is always small.
  float CountTerms() const {
    const Extents& input = evaluation_.sizes().shape(node_.inputs[0]);
    const auto count = static_cast<float>(ElementCount(ExtentsView(input)));
    if (count == 0) return 1;
    if (IsOneOf(node_.op, {"CONV_2D", "FULLY_CONNECTED"})) {
      return static_cast<float>(ElementCount(ExtentsView(evaluation_.sizes().shape(node_.inputs[1])).subspan(1)));
    }
    if (IsOneOf(node_.op, {"SUM", "MEAN"}))
      return count / static_cast<float>(evaluation_.GetView(node_.outputs[0]).count());
    const bool sums =
        IsOneOf(node_.op, {"BATCH_MATMUL", "CUMSUM", "SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION", "INSTANCE_NORM"});
    return sums ? static_cast<float>(std::ranges::max(input)) : 1;
  }

  // Even float32 loses digits in a long sum, and in the coordinates of a large image.
  float ComputeGrowthFactor() const {
    if (node_.op != "RESIZE_BILINEAR") return std::max(1.0F, std::sqrt(CountTerms() / 256));
    const Extents& image = evaluation_.sizes().shape(node_.inputs[0]);
    return std::max(1.0F, static_cast<float>(std::max(image[1], image[2])) / 8);
  }

  const std::vector<Values>& GetOperands() {
    for (size_t i = operands_.size(); i < node_.inputs.size(); ++i) {
      operands_.push_back(node_.inputs[i] == kNoTensor ? Values() : evaluation_.GetDequantizedValues(node_.inputs[i]));
    }
    return operands_;
  }

  Values PropagateErrors() {
    if (SumsProducts(node_)) return PropagateThroughProducts();
    return node_.op == "SOFTMAX" ? PropagateThroughSoftmax() : PropagateThroughExtremes();
  }

  // |(a+da)(b+db) - ab| <= |da|(|b|+|db|) + |a||db|, term by term. No activation makes a difference larger.
  Values PropagateThroughProducts() {
    const auto [data, weights] = GetFactorIndices();
    const auto product = [&](size_t inexact_index, size_t other, bool is_other_inexact) {
      std::vector<Values> operands = GetOperands();
      for (size_t i = 0; i < operands.size(); ++i) {
        for (float& value : operands[i]) value = i == other ? std::abs(value) : 0;
      }
      if (!errors_[inexact_index].empty()) operands[inexact_index] = errors_[inexact_index];
      for (size_t i = 0; is_other_inexact && i < errors_[other].size(); ++i) operands[other][i] += errors_[other][i];
      return evaluation_.EvaluateNode(id_, operands, /*omits_activation=*/true);
    };
    Values errors = product(data, weights, true);
    if (!errors_[weights].empty())
      std::ranges::transform(errors, product(weights, data, false), errors.begin(), std::plus());
    return errors;
  }

  Values PropagateThroughSoftmax() {
    const float growth = std::expm1(2 * std::abs(node_.attributes.Float("beta", 1)) * GetMaxMagnitude(errors_[0]));
    Values errors = evaluation_.EvaluateNode(id_, GetOperands());
    for (float& error : errors) error = std::min(1.0F, error * growth);
    return errors;
  }

  // Every other operator in a chain is monotonic or convex in each operand, so its worst case is at their extremes.
  Values PropagateThroughExtremes() {
    const Values centre = evaluation_.EvaluateNode(id_, GetOperands());
    std::vector<size_t> inexact;
    for (size_t i = 0; i < errors_.size(); ++i) {
      if (!errors_[i].empty()) inexact.push_back(i);
    }
    Values errors(centre.size());
    for (size_t corner = 0; corner < size_t{1} << inexact.size(); ++corner) {
      std::vector<Values> operands = GetOperands();
      for (size_t bit = 0; bit < inexact.size(); ++bit) {
        const float sign = (corner >> bit & 1) != 0 ? 1 : -1;
        Values& operand = operands[inexact[bit]];
        for (size_t i = 0; i < operand.size(); ++i) operand[i] += sign * errors_[inexact[bit]][i];
      }
      const Values moved = evaluation_.EvaluateNode(id_, operands);
      for (size_t i = 0; i < errors.size(); ++i) {
        errors[i] = std::isnan(moved[i]) ? INFINITY : std::max(errors[i], std::abs(moved[i] - centre[i]));
      }
    }
    return errors;
  }

  const ReferenceEvaluation& evaluation_;
  const Graph& graph_;
  NodeId id_;
  const Node& node_;
  Precision precision_;
  std::vector<Values> errors_;    // For each operand.
  std::vector<Values> operands_;  // Made when first needed.
  bool has_inexact_operand_ = false;
};

}  // namespace

std::vector<Tolerance> ComputeTolerances(const ReferenceEvaluation& evaluation, const Region& region,
                                         Precision precision) {
  const PreparedTestGraph& test_graph = evaluation.test_graph();
  std::vector<Tolerance> tolerances(test_graph.graph.tensors.size());
  for (const NodeId id : region.nodes) {
    NodeTolerance node(evaluation, id, precision, tolerances);
    for (const TensorId output : test_graph.graph.nodes[id].outputs) tolerances[output] = node.Compute(output);
  }
  return tolerances;
}

}  // namespace tenon::conform
