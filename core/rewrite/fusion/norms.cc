// Matches layer norm and RMS norm: scale * (x - mean) * rsqrt(variance + epsilon) + bias, in any algebraic form.
#include <algorithm>
#include <cmath>

#include "core/rewrite/fusion/composites.h"
#include "core/rewrite/fusion/row_algebra.h"
#include "core/rewrite/rules.h"

namespace tenon::fusion {
namespace {

struct Norm {
  TensorId x = kNoTensor;
  Dim row_size;
  bool is_centred = false;
  double epsilon = 0;
  Coefficient scale;
  Coefficient bias;
};

std::optional<Norm> MatchNormOf(const GraphRewriter& rewriter, const Node& root, TensorId x, const Dim& row_size) {
  if (!IsFloat32(rewriter, x) || !HaveSameCount(rewriter, x, root.outputs[0])) return std::nullopt;
  RowAlgebra algebra(rewriter, x, row_size);
  const std::optional<RowExpression> result = algebra.Expand(root);
  constexpr Powers kScaled = {.x = 1, .function = 1};
  constexpr Powers kShifted = {.mean = 1, .function = 1};
  const RowExpression& variance = algebra.argument();
  if (!result || algebra.function() != "RSQRT" || !result->contains(kScaled) ||
      !HasOnlyTerms(*result, {kScaled, kShifted, {}}) ||
      !HasOnlyTerms(variance, {{.mean_square = 1}, {.mean = 2}, {}})) {
    return std::nullopt;
  }
  // A factor on the variance, as in a sum of squares or an unbiased estimate, moves to the scale and to epsilon.
  const double factor = GetScalarCoefficient(variance, {.mean_square = 1});
  Norm norm = {SkipReshapes(rewriter, x),  row_size,
               result->contains(kShifted), GetScalarCoefficient(variance, {}) / factor,
               result->at(kScaled),        result->contains({}) ? result->at({}) : Coefficient{0.0}};
  const auto is_opposite = [](double a, double b) { return IsNearlyEqual(a, -b); };
  const bool is_norm =
      factor > 0 && (norm.epsilon == 0 || std::isnormal(static_cast<float>(norm.epsilon))) && norm.epsilon >= 0 &&
      IsNearlyEqual(GetScalarCoefficient(variance, {.mean = 2}), norm.is_centred ? -factor : 0) &&
      (norm.is_centred ? std::ranges::equal(norm.scale, result->at(kShifted), is_opposite) : !result->contains({}));
  if (!is_norm || !rewriter.IsClosed(algebra.members())) return std::nullopt;
  for (double& value : norm.scale) value /= std::sqrt(factor);
  return norm;
}

// x is the input of a reduction, or the operand of the square that is reduced. A layer norm is preferred, because it
// contains the RMS norm of x - mean.
std::optional<Norm> MatchNorm(const GraphRewriter& rewriter, const Node& root) {
  const Members ancestors = ListArithmeticAncestors(rewriter, root.outputs[0]);
  std::optional<Norm> found;
  for (const Node* reduction : ancestors) {
    if (reduction->op != "MEAN" && reduction->op != "SUM") continue;
    const std::optional<Dim> row_size = GetReducedRowSize(rewriter, *reduction);
    if (!row_size || *row_size == 0 || *row_size == 1) continue;
    TensorId x = reduction->inputs[0];
    for (int depth = 0; depth < 3; ++depth) {
      std::optional<Norm> norm = MatchNormOf(rewriter, root, x, *row_size);
      if (norm && norm->is_centred) return norm;
      if (norm && !found) found = std::move(norm);
      const Node* producer =
          rewriter.FindProducer(SkipReshapes(rewriter, x), {"MUL", "SQUARE", "POW", "SQUARED_DIFFERENCE", "SUB"});
      if (!producer) break;
      x = rewriter.tensor(producer->inputs[0]).is_constant() ? producer->inputs.back() : producer->inputs[0];
    }
  }
  return found;
}

bool IsNeutral(const Coefficient& values, double neutral) {
  return std::ranges::all_of(values, [&](double value) { return IsNearlyEqual(value, neutral, 1e-7); });
}

TensorId AddChannelVector(NodeBuilder& builder, const Coefficient& values, double neutral, int64_t channel_count) {
  if (IsNeutral(values, neutral)) return kNoTensor;
  std::vector<float> vector(values.begin(), values.end());
  vector.resize(channel_count, static_cast<float>(values[0]));
  return builder.AddFloats(vector, Extents{channel_count});
}

}  // namespace
}  // namespace tenon::fusion

namespace tenon::rules {

bool FuseNorm(GraphRewriter& rewriter, const Node& root) {
  using namespace fusion;
  if (root.op != "MUL" && root.op != "ADD" && root.op != "SUB" && root.op != "DIV") return false;
  const std::optional<Norm> norm = MatchNorm(rewriter, root);
  if (!norm) return false;
  // A uniform scale or bias is expanded to a vector.
  constexpr int64_t kMaxChannelCount = 1 << 16;
  if (!ProvablyAtMost(norm->row_size, kMaxChannelCount) || !norm->row_size.is_constant()) {
    if (!IsNeutral(norm->scale, 1) || !IsNeutral(norm->bias, 0)) return false;
  }
  Shape shape = rewriter.shape(root.outputs[0]);
  if (shape.back() != norm->row_size) shape = rewriter.shape(norm->x);
  if (shape.back() != norm->row_size) shape = {FloorDiv(ElementCount(shape), norm->row_size), norm->row_size};

  NodeBuilder builder = rewriter.MakeBuilder();
  std::vector<TensorId> inputs = {builder.AddReshape(norm->x, shape),
                                  AddChannelVector(builder, norm->scale, 1, norm->row_size.value())};
  if (norm->is_centred) inputs.push_back(AddChannelVector(builder, norm->bias, 0, norm->row_size.value()));
  TensorId result = builder.AddFusedNode(norm->is_centred ? kLayerNorm : kRmsNorm, std::move(inputs),
                                         {{"epsilon", norm->epsilon}}, shape);
  if (HasActivation(root)) {
    const std::string activation(root.attributes.Text("fused_activation_function"));
    if (!activation.starts_with("RELU")) return false;
    result = builder.Add(activation, {result});
  }
  return rewriter.Replace(builder, result);
}

}  // namespace tenon::rules
