// Matches gated activations, and GELU and softmax where they are spelled out.
#include <algorithm>
#include <numbers>

#include "core/rewrite/fusion/composites.h"
#include "core/rewrite/fusion/row_algebra.h"
#include "core/rewrite/rules.h"

namespace tenon::fusion {
namespace {

// x / 2 * (1 + tanh(u)) or x * logistic(2 * u), where u is sqrt(2 / pi) * (x + 0.044715 * x^3).
bool IsTanhGeluOf(const GraphRewriter& rewriter, const Node& root, TensorId x) {
  if (!HaveSameCount(rewriter, x, root.outputs[0])) return false;
  RowAlgebra algebra(rewriter, x, 1);
  const std::optional<RowExpression> result = algebra.Expand(root);
  const bool is_tanh = algebra.function() == "TANH";
  if (!result || (!is_tanh && algebra.function() != "LOGISTIC")) return false;
  constexpr double kTolerance = 1e-5;  // Sources give the constants to as few as 6 digits.
  const double linear = std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (is_tanh ? 1 : 2);
  const RowExpression& argument = algebra.argument();
  return HasOnlyTerms(*result, {{.x = 1}, {.x = 1, .function = 1}}) && HasOnlyTerms(argument, {{.x = 1}, {.x = 3}}) &&
         IsNearlyEqual(GetScalarCoefficient(*result, {.x = 1}), is_tanh ? 0.5 : 0) &&
         IsNearlyEqual(GetScalarCoefficient(*result, {.x = 1, .function = 1}), is_tanh ? 0.5 : 1) &&
         IsNearlyEqual(GetScalarCoefficient(argument, {.x = 1}), linear, kTolerance) &&
         IsNearlyEqual(GetScalarCoefficient(argument, {.x = 3}), 0.044715 * linear, kTolerance) &&
         rewriter.IsClosed(algebra.members());
}

struct Gate {
  TensorId gate = kNoTensor;
  TensorId up = kNoTensor;
  const char* activation = nullptr;
};

// Like FindFloatProducer, through reshapes, for a tensor with as many elements as `like` and a single use.
const Node* FindFactorProducer(const GraphRewriter& rewriter, TensorId id, TensorId like,
                               std::initializer_list<std::string_view> ops) {
  Members reshapes;
  const TensorId source = SkipReshapes(rewriter, id, &reshapes);
  const Node* node = FindFloatProducer(rewriter, source, ops);
  const bool is_exclusive = rewriter.use_count(source) == 1 && std::ranges::all_of(reshapes, [&](const Node* reshape) {
                              return rewriter.use_count(reshape->outputs[0]) == 1;
                            });
  const auto is_full = [&](TensorId input) {
    return IsFloat32(rewriter, input) && HaveSameCount(rewriter, input, like);
  };
  return node && is_exclusive && std::ranges::all_of(node->inputs, is_full) ? node : nullptr;
}

// Matches the product of `factors`, which are two or three, as x * logistic(x) * up.
std::optional<Gate> MatchSilu(const GraphRewriter& rewriter, const std::vector<TensorId>& factors) {
  for (size_t i = 0; i < factors.size(); ++i) {
    const Node* logistic = FindFactorProducer(rewriter, factors[i], factors[i], {"LOGISTIC"});
    for (size_t k = 0; logistic && k < factors.size(); ++k) {
      if (k != i && SkipReshapes(rewriter, factors[k]) == SkipReshapes(rewriter, logistic->inputs[0]))
        return Gate{factors[k], factors.size() == 3 ? factors[3 - i - k] : kNoTensor, "SILU"};
    }
  }
  return std::nullopt;
}

std::optional<Gate> MatchGate(const GraphRewriter& rewriter, const Node& root) {
  for (int position = 0; position < 2; ++position) {
    const TensorId other = root.inputs[1 - position];
    const Node* node = FindFactorProducer(rewriter, root.inputs[position], other, {"MUL", "GELU", "RELU"});
    if (!node || rewriter.tensor(other).is_constant()) continue;
    if (node->op == "RELU") return Gate{node->inputs[0], other, "RELU"};
    if (node->op == "GELU")
      return Gate{node->inputs[0], other, node->attributes.Bool("approximate") ? "GELU_TANH" : "GELU"};
    if (std::optional<Gate> gate = MatchSilu(rewriter, {node->inputs[0], node->inputs[1], other})) return gate;
  }
  return MatchSilu(rewriter, root.inputs);
}

}  // namespace
}  // namespace tenon::fusion

namespace tenon::rules {

bool FuseGelu(GraphRewriter& rewriter, const Node& root) {
  using namespace fusion;
  if (!FindFloatProducer(rewriter, root.outputs[0], {"MUL", "ADD", "DIV"})) return false;
  const Members ancestors = ListArithmeticAncestors(rewriter, root.outputs[0]);
  if (std::ranges::none_of(ancestors, [](const Node* node) { return node->op == "TANH" || node->op == "LOGISTIC"; }))
    return false;
  // x is the operand of a power or of a product, and is read at least three times.
  std::vector<TensorId> tried;
  for (const Node* node : ancestors) {
    for (const TensorId x : node->inputs) {
      if (x == kNoTensor || rewriter.use_count(x) < 3 || rewriter.tensor(x).is_constant() ||
          std::ranges::contains(tried, x)) {
        continue;
      }
      tried.push_back(x);
      if (!IsFloat32(rewriter, x) || !IsTanhGeluOf(rewriter, root, x)) continue;
      NodeBuilder builder = rewriter.MakeBuilder();
      return rewriter.Replace(builder, builder.Add("GELU", {x}, {{"approximate", 1}}));
    }
  }
  return false;
}

// exp(x - max(x)) / sum(exp(x - max(x))), as JAX writes it.
bool FuseSoftmax(GraphRewriter& rewriter, const Node& root) {
  using namespace fusion;
  if (!FindFloatProducer(rewriter, root.outputs[0], {"DIV"})) return false;
  Members members;
  const TensorId numerator = SkipReshapes(rewriter, root.inputs[0], &members);
  const Node* exponential = FindFloatProducer(rewriter, numerator, {"EXP"});
  const Node* sum = exponential ? MatchRowReduction(rewriter, root, root.inputs[1], members) : nullptr;
  if (!sum || sum->op != "SUM" || SkipReshapes(rewriter, sum->inputs[0], &members) != numerator) return false;
  const Node* subtract = FindFloatProducer(rewriter, SkipReshapes(rewriter, exponential->inputs[0], &members), {"SUB"});
  const Node* maximum = subtract ? MatchRowReduction(rewriter, *subtract, subtract->inputs[1], members) : nullptr;
  if (!maximum || maximum->op != "REDUCE_MAX" ||
      SkipReshapes(rewriter, maximum->inputs[0]) != SkipReshapes(rewriter, subtract->inputs[0]) ||
      GetReducedRowSize(rewriter, *maximum) != GetReducedRowSize(rewriter, *sum)) {
    return false;
  }
  members.insert(members.end(), {exponential, subtract});
  if (!rewriter.IsClosed(members)) return false;
  NodeBuilder builder = rewriter.MakeBuilder();
  const TensorId x = builder.AddReshape(subtract->inputs[0], builder.shape(root.outputs[0]));
  return rewriter.Replace(builder, builder.Add("SOFTMAX", {x}, {{"beta", 1.0}}));
}

bool FuseGatedActivation(GraphRewriter& rewriter, const Node& root) {
  using namespace fusion;
  const auto is_full = [&](TensorId input) { return HaveSameCount(rewriter, input, root.outputs[0]); };
  if (!FindFloatProducer(rewriter, root.outputs[0], {"MUL"}) || !std::ranges::all_of(root.inputs, is_full))
    return false;
  const std::optional<Gate> gate = MatchGate(rewriter, root);
  if (!gate) return false;
  NodeBuilder builder = rewriter.MakeBuilder();
  const Shape shape = builder.shape(root.outputs[0]);
  std::vector<TensorId> inputs = {builder.AddReshape(gate->gate, shape),
                                  gate->up == kNoTensor ? kNoTensor : builder.AddReshape(gate->up, shape)};
  return rewriter.Replace(
      builder, builder.AddFusedNode(kGatedActivation, std::move(inputs), {{"activation", gate->activation}}, shape));
}

}  // namespace tenon::rules
