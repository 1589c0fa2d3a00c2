#include "lowering/composites.h"

#include "highway/steps/attention.h"
#include "highway/steps/gated_activation.h"
#include "highway/steps/normalization.h"
#include "highway/steps/rotary_embedding.h"

namespace tenon::xnnpack {
namespace {

bool IsAbsentOrConstantVector(Tensor operand, Tensor input) {
  return !operand || (IsFloat(operand) && operand.is_constant() && operand.count() == input.dim(-1));
}

bool CanNormalizeRows(Node node) {
  const Tensor input = node.input(0);
  return input.rank() > 0 && HaveSameShape(input, node.output()) && IsAbsentOrConstantVector(node.input(1), input) &&
         IsAbsentOrConstantVector(node.input(2), input);
}

template <class StepType, class Plan>
Operation MakeCompositeOperation(Node composite, const Plan& plan) {
  Operation operation = {.outputs = {composite.output().id()}, .instantiate = MakeStepFactory<StepType>(plan)};
  std::ranges::copy_if(composite.inputs(), std::back_inserter(operation.inputs), [](int32_t id) { return id >= 0; });
  return operation;
}

bool CanAttend(Node composite) {
  return composite.input(0).rank() >= 2 && composite.input(1).rank() >= 2 && composite.input(2).rank() >= 2;
}

void LowerAttention(Builder& builder, Node composite) {
  const AttentionPlan plan = {GetAttentionKernels(*builder.kernels()), builder.GetNodeIndex(composite),
                              builder.settings().precision == TENON_PRECISION_REDUCED};
  builder.Add(MakeCompositeOperation<AttentionStep>(composite, plan));
}

void LowerRotaryEmbedding(Builder& builder, Node composite) {
  const RotaryEmbeddingPlan plan = {builder.kernels(),       composite.input(0).id(),
                                    composite.input(1).id(), composite.input(2).id(),
                                    composite.output().id(), composite.Int("interleaved") != 0};
  builder.AddInPlace(MakeCompositeOperation<RotaryEmbeddingStep>(composite, plan));
}

std::optional<GateActivation> FindGateActivation(Node composite) {
  constexpr std::pair<std::string_view, GateActivation> kActivations[] = {{"SILU", GateActivation::kSilu},
                                                                          {"GELU", GateActivation::kGelu},
                                                                          {"GELU_TANH", GateActivation::kGeluByTanh},
                                                                          {"RELU", GateActivation::kRelu}};
  for (const auto& [name, activation] : kActivations) {
    if (name == composite.Text("activation")) return activation;
  }
  return std::nullopt;
}

bool CanGate(Node composite) {
  return FindGateActivation(composite) &&
         (!composite.input(1) || HaveSameShape(composite.input(0), composite.input(1)));
}

void LowerGatedActivation(Builder& builder, Node composite) {
  const GatedActivationPlan plan = {builder.kernels(), *FindGateActivation(composite), composite.input(0).id(),
                                    composite.input(1).id(), composite.output().id()};
  builder.AddInPlace(MakeCompositeOperation<GatedActivationStep>(composite, plan));
}

struct CompositeLowering {
  std::string_view op;
  bool (*can_fuse)(Node);  // Null if every instance can be fused.
  void (*lower)(Builder&, Node);
};

constexpr CompositeLowering kCompositeLowerings[] = {
    {"tenon.layer_norm", CanNormalizeRows, LowerNormalization},
    {"tenon.rms_norm", CanNormalizeRows, LowerNormalization},
    {"tenon.attention", CanAttend, LowerAttention},
    {"tenon.grouped_attention", nullptr, LowerAttention},
    {"tenon.rotary_embedding", nullptr, LowerRotaryEmbedding},
    {"tenon.gated_activation", CanGate, LowerGatedActivation},
};

}  // namespace

bool CanFuse(Node composite) {
  const CompositeLowering* row = plugin::FindOperator(kCompositeLowerings, composite);
  return FindKernels() && row && (!row->can_fuse || row->can_fuse(composite));
}

void LowerComposite(Builder& builder, Node composite) {
  plugin::FindOperator(kCompositeLowerings, composite)->lower(builder, composite);
}

UnsupportedReason CheckNormalizationSupport(Node node) {
  if (UnsupportedReason reason = CheckNoActivation(node)) return reason;
  return CanNormalizeRows(node)
             ? UnsupportedReason()
             : "the scale operand is computed or broadcast; expected a float32 constant for each channel";
}

void LowerNormalization(Builder& builder, Node node) {
  const auto constant = [&](size_t index) { return node.input(index) ? node.input(index).data<float>() : nullptr; };
  Normalization normalization = {Normalization::kRootMeanSquare, node.Float("epsilon"), constant(1), constant(2)};
  if (node.op() == "tenon.layer_norm") normalization.kind = Normalization::kLayer;
  if (node.op() == "L2_NORMALIZATION") normalization = {Normalization::kEuclidean, 1e-6f};
  const NormalizationPlan plan = {builder.kernels(), node.input(0).id(), node.output().id(), normalization};
  builder.Add({.inputs = {plan.input},
               .outputs = {plan.output},
               .overwritable = {plan.input},
               .instantiate = MakeStepFactory<NormalizationStep>(plan)});
}

}  // namespace tenon::xnnpack
