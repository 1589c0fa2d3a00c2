#include "lowering/elementwise.h"

#include "highway/steps/elementwise.h"
#include "steps/layer.h"

namespace tenon::xnnpack {
namespace {

Dims GetFlatDims(Node node, size_t operand) { return {node.input(operand).count()}; }

float GetScaleRatio(Node node, size_t operand) { return node.input(operand).scales()[0] / node.output().scales()[0]; }

xnn_unary_params GetUnaryParameters(Node node, xnn_unary_operator op) {
  switch (op) {
    case xnn_unary_clamp: return {.clamp = {GetClampBounds(node).min, GetClampBounds(node).max}};
    case xnn_unary_elu: return {.elu = {1}};
    case xnn_unary_leaky_relu: return {.leaky_relu = {node.Float("alpha")}};
    default: return {};
  }
}

constexpr std::pair<std::string_view, UnaryOp::Kind> kUnaryOps[] = {{"ABS", UnaryOp::kAbs},
                                                                    {"COS", UnaryOp::kCosine},
                                                                    {"EXP", UnaryOp::kExp},
                                                                    {"GELU", UnaryOp::kGeluByTanh},
                                                                    {"LEAKY_RELU", UnaryOp::kLeakyRelu},
                                                                    {"LOG", UnaryOp::kLog},
                                                                    {"LOGISTIC", UnaryOp::kLogistic},
                                                                    {"NEG", UnaryOp::kNeg},
                                                                    {"RELU", UnaryOp::kClamp},
                                                                    {"RELU6", UnaryOp::kClamp},
                                                                    {"RELU_0_TO_1", UnaryOp::kClamp},
                                                                    {"RELU_N1_TO_1", UnaryOp::kClamp},
                                                                    {"RSQRT", UnaryOp::kRsqrt},
                                                                    {"SIN", UnaryOp::kSine},
                                                                    {"SQRT", UnaryOp::kSqrt},
                                                                    {"SQUARE", UnaryOp::kSquare}};
constexpr std::pair<std::string_view, BinaryOp> kBinaryOps[] = {
    {"ADD", BinaryOp::kAdd},         {"SUB", BinaryOp::kSub},
    {"MUL", BinaryOp::kMul},         {"DIV", BinaryOp::kDiv},
    {"MAXIMUM", BinaryOp::kMaximum}, {"MINIMUM", BinaryOp::kMinimum},
    {"PRELU", BinaryOp::kPrelu},     {"SQUARED_DIFFERENCE", BinaryOp::kSquaredDifference}};

template <class Row, size_t kCount>
std::optional<typename Row::second_type> FindKernelKind(const Row (&rows)[kCount], Node node) {
  const Row* row = std::ranges::find(rows, node.op(), &Row::first);
  return row == std::end(rows) ? std::nullopt : std::optional(row->second);
}

// Whether XNNPACK computes the node as one operator, and correctly for NaN, infinities and huge values on every CPU.
bool HasAccurateXnnKernel(Node node) {
  constexpr std::string_view kFloatOps[] = {"ABS", "NEG", "SQUARE", "ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE"};
  constexpr std::string_view kByteBinaryOps[] = {"ADD", "SUB", "MUL"};
  const std::string_view op = node.op();
  if (op == "QUANTIZE") return !IsFloat(node.input(0));
  if (op == "GELU") return node.Int("approximate") == 0;
  const bool is_binary = FindKernelKind(kBinaryOps, node).has_value();
  if (!is_binary && !FindKernelKind(kUnaryOps, node)) return true;
  const ElementFormat format = GetElementFormat(node.output());
  if (GetStoredActivationBounds(node) != ActivationBounds{format.min, format.max}) return false;
  if (IsFloat(node.output())) return std::ranges::contains(kFloatOps, op);
  return !is_binary || std::ranges::contains(kByteBinaryOps, op);
}

// Where both are accurate, XNNPACK's kernels are the faster for 8-bit values, and the Highway kernels for floats.
bool UsesXnnKernel(const Builder& builder, Node node) {
  if (!HasAccurateXnnKernel(node)) return false;
  const bool has_kernel = node.op() != "GELU" && (FindKernelKind(kUnaryOps, node) || FindKernelKind(kBinaryOps, node));
  return builder.prefers_xnn() || !IsFloat(node.output()) || !has_kernel;
}

BinaryParameters MakeBinaryParameters(Node node, BinaryOp binary_op) {
  const Tensor output = node.output();
  if (IsFloat(output)) return {binary_op};
  const auto get_scaling = [](Tensor input) {
    return Scaling{input.scales()[0], -input.scales()[0] * static_cast<float>(input.zero_points()[0])};
  };
  return {binary_op,
          get_scaling(node.input(0)),
          get_scaling(node.input(1)),
          {1 / output.scales()[0], static_cast<float>(output.zero_points()[0])}};
}

}  // namespace

UnsupportedReason CheckElementwiseKernel(Node node) {
  return HasAccurateXnnKernel(node) ? UnsupportedReason() : CheckHighwaySupport();
}

UnsupportedReason CheckBinarySupport(Node node) {
  if (UnsupportedReason reason = CheckAllInputTypes(node)) return reason;
  if (UnsupportedReason reason = CheckRank(node)) return reason;
  return CheckActivationIsClamp(node);
}

UnsupportedReason CheckAddScales(Node node) {
  if (IsFloat(node.output())) return {};
  return CheckScaleRatio(std::max(GetScaleRatio(node, 0), GetScaleRatio(node, 1)), 0x1p-10f, 256);
}

UnsupportedReason CheckMulScales(Node node) {
  if (IsFloat(node.output())) return {};
  return CheckScaleRatio(GetScaleRatio(node, 0) * node.input(1).scales()[0], 0x1p-16f, 256);
}

UnsupportedReason CheckLeakyReluScales(Node node) {
  if (IsFloat(node.output())) return {};
  if (UnsupportedReason reason = CheckScaleRatio(GetScaleRatio(node, 0), 0x1p-8f, 127)) return reason;
  return CheckScaleRatio(GetScaleRatio(node, 0) * std::abs(node.Float("alpha")), 0x1p-8f, 127);
}

UnsupportedReason CheckConversionSupport(Node node) {
  const Tensor input = node.input(0), output = node.output();
  if (UnsupportedReason reason = CheckTypeSupport(input, kQuantized | (IsFloat(output) ? kHalf : kFloat)))
    return reason;
  return input.type() == output.type() ? CheckScaleRatio(GetScaleRatio(node, 0), 0x1p-8f, 127) : UnsupportedReason();
}

void LowerUnary(Builder& builder, Node node, xnn_unary_operator op) {
  if (UsesXnnKernel(builder, node)) {
    const auto define = [op](Subgraph& subgraph, Node defined) {
      const ValueId input = subgraph.DefineInput(0);
      subgraph.DefineUnary(op, input, subgraph.DefineOutput(), GetUnaryParameters(defined, op));
    };
    return builder.AddInPlace(node, {.define = define, .get_input_dims = GetFlatDims}, {0});
  }
  const Tensor input = node.input(0), output = node.output();
  const ActivationBounds bounds = GetClampBounds(node);
  const auto parameters = FindKernelKind(kUnaryOps, node).transform([&](UnaryOp::Kind kind) {
    return UnaryOp{kind, node.Float("alpha"), bounds.min, bounds.max};
  });
  const UnaryPlan plan = {builder.kernels(),       parameters, input.id(), output.id(), GetElementFormat(input),
                          GetElementFormat(output)};
  builder.AddInPlace({{plan.input}, {plan.output}, {}, MakeStepFactory<UnaryStep>(plan)});
}

void LowerBinary(Builder& builder, Node node, xnn_binary_operator op) {
  const std::optional<BinaryOp> binary_op = FindKernelKind(kBinaryOps, node);
  if (!binary_op || UsesXnnKernel(builder, node)) {
    const auto define = [op](Subgraph& subgraph, Node /*defined*/) {
      const ValueId a = subgraph.DefineInput(0), b = subgraph.DefineInput(1);
      subgraph.DefineBinary(op, a, b, subgraph.DefineOutput());
    };
    return builder.AddInPlace(node, {.define = define}, {0, 1});
  }
  const Tensor output = node.output();
  const int32_t a = node.input(0).id(), b = node.input(1).id();
  const BinaryPlan plan = {builder.kernels(),      MakeBinaryParameters(node, *binary_op), {a, b}, output.id(),
                           GetElementType(output), GetStoredActivationBounds(node)};
  builder.AddInPlace({{a, b}, {plan.output}, {}, MakeStepFactory<BinaryStep>(plan)});
}

bool IsOuterProduct(Node node) {
  return node.op() == "BATCH_MATMUL" && IsFloat(node.input(0)) && IsFloat(node.input(1)) && IsFloat(node.output()) &&
         node.Int("adj_x") == 0 && node.Int("adj_y") == 0 && node.input(0).dim(-1) == 1;
}

void LowerOuterProduct(Builder& builder, Node node) {
  const int32_t a = node.input(0).id(), b = node.input(1).id();
  const BinaryPlan plan = {builder.kernels(), {BinaryOp::kMul}, {a, b}, node.output().id(), Element::kFloat, {}};
  builder.Add({{a, b}, {plan.output}, {}, MakeStepFactory<BinaryStep>(plan)});
}

}  // namespace tenon::xnnpack
