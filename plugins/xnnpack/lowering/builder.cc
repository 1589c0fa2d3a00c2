#include "lowering/builder.h"

#include <utility>

#include "steps/extreme_values.h"
#include "xnn/layer_step.h"

namespace tenon::xnnpack {
namespace {

Operation MakeXnnOperation(Node node, XnnPlan plan, std::initializer_list<size_t> operands) {
  Operation operation = {.outputs = {node.output().id()},
                         .instantiate = MakeStepFactory<XnnRuntimeStep>(std::move(plan))};
  for (const size_t operand : operands) {
    if (node.input(operand)) operation.inputs.push_back(node.input(operand).id());
  }
  return operation;
}

}  // namespace

Builder::Builder(Graph partition, const Settings& settings, PackedWeights& weights,
                 std::vector<int32_t> fused_composites)
    : partition_(partition),
      settings_(settings),
      weights_(weights),
      fused_composites_(std::move(fused_composites)),
      producers_(partition.tensor_count()),
      consumers_(partition.tensor_count(), kNoConsumer),
      is_lowered_(partition.node_count()) {
  for (uint32_t index = 0; index < partition.node_count(); ++index) {
    const Node node = partition.node(index);
    for (const int32_t output : node.outputs()) producers_[output] = index;
    for (const int32_t input : node.inputs()) {
      if (input >= 0)
        consumers_[input] = consumers_[input] == kNoConsumer ? static_cast<int32_t>(index) : kMultipleConsumers;
    }
  }
  for (const int32_t output : partition.outputs()) consumers_[output] = kMultipleConsumers;
}

Workers Builder::MakePackingWorkers(Tensor constant) const {
  Workers workers(settings_.threads);
  workers.SetWorkEstimate(static_cast<double>(constant.count()));
  return workers;
}

std::optional<Node> Builder::FindSingleConsumer(Tensor tensor) const {
  const int32_t consumer = consumers_[tensor.id()];
  if (consumer < 0 || is_lowered_[consumer] || is_in_fused_composite(partition_.node(consumer))) return std::nullopt;
  return partition_.node(consumer);
}

void Builder::MarkLowered(Node node) {
  is_lowered_[GetNodeIndex(node)] = true;
  last_lowered_node_ = std::max(last_lowered_node_, GetNodeIndex(node));
}

void Builder::Add(Operation operation) {
  operations_.emplace(std::exchange(last_lowered_node_, 0), std::move(operation));
}

XnnPlan Builder::MakeXnnPlan(Node node, XnnNodeDefinition definition) const {
  return {GetNodeIndex(node), std::move(definition), std::make_shared<XnnWeightCache>(node)};
}

void Builder::AddXnnOperation(Node node, XnnNodeDefinition definition, std::initializer_list<size_t> operands) {
  Add(MakeXnnOperation(node, MakeXnnPlan(node, std::move(definition)), operands));
}

void Builder::AddInPlace(Operation operation) {
  const Tensor output = partition_.tensor(operation.outputs[0]);
  for (const int32_t id : operation.inputs) {
    const Tensor input = partition_.tensor(id);
    if (HaveSameShape(input, output) && GetElementBytes(input) == GetElementBytes(output))
      operation.overwritable.push_back(id);
  }
  Add(std::move(operation));
}

void Builder::AddInPlace(Node node, XnnNodeDefinition definition, std::initializer_list<size_t> operands) {
  AddInPlace(MakeXnnOperation(node, MakeXnnPlan(node, std::move(definition)), operands));
}

void Builder::AddXnnLayer(Node node, XnnNodeDefinition definition) {
  const Tensor input = node.input(0);
  const Filter filter = GetLayerFilter(node);
  // XNNPACK's clamp can lose NaN, and XnnLayerStep restores only what the input causes.
  for (const Tensor constant : {filter.values, filter.bias}) {
    if (constant && IsFloat(constant) && !AreAllFinite(std::span(constant.data<float>(), constant.count()))) {
      DeclineNonFiniteConstants(node);
    }
  }
  const XnnLayerPlan plan = {MakeXnnPlan(node, std::move(definition)),
                             input.id(),
                             node.output().id(),
                             filter,
                             filter.IsDynamicOn(input),
                             GetActivationBounds(node)};
  const XnnRuntime packer(plan, node, nullptr, nullptr);
  ReleaseConstantPages(filter.values);
  Add({.inputs = {plan.input}, .outputs = {plan.output}, .instantiate = MakeStepFactory<XnnLayerStep>(plan)});
}

std::vector<Operation> Builder::Finish() {
  std::vector<Operation> ordered;
  ordered.reserve(operations_.size());
  for (auto& [position, operation] : operations_) ordered.push_back(std::move(operation));
  return ordered;
}

}  // namespace tenon::xnnpack
