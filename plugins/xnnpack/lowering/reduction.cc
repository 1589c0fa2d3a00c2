#include "lowering/reduction.h"

#include "highway/steps/pool.h"
#include "highway/steps/reduce.h"
#include "highway/steps/softmax.h"

namespace tenon::xnnpack {

UnsupportedReason CheckAxes(Node node) {
  const auto axes = node.Resolved("axes");
  if (!axes.empty() && AreAllKnown(axes)) return {};
  return "the axes operand is empty or not known at load; expected at least one constant axis";
}

void LowerPool(Builder& builder, Node node) {
  const Layer layer = {.node = builder.GetNodeIndex(node),
                       .input = node.input(0).id(),
                       .output = node.output().id(),
                       .element = GetElementType(node.output()),
                       .bounds = GetStoredActivationBounds(node)};
  const PoolPlan plan = {builder.kernels(), layer, node.op() == "AVERAGE_POOL_2D"};
  builder.Add({.inputs = {layer.input}, .outputs = {layer.output}, .instantiate = MakeStepFactory<PoolStep>(plan)});
}

void LowerReduction(Builder& builder, Node node) {
  const Tensor input = node.input(0), output = node.output();
  const ReducePlan plan = {builder.kernels(), builder.GetNodeIndex(node), input.id(),
                           output.id(),       GetElementFormat(input),    GetElementFormat(output)};
  builder.Add({.inputs = {plan.input}, .outputs = {plan.output}, .instantiate = MakeStepFactory<ReduceStep>(plan)});
}

void LowerSoftmax(Builder& builder, Node node) {
  const Tensor input = node.input(0), output = node.output();
  const SoftmaxPlan plan = {builder.kernels(),        input.id(),           output.id(), GetElementFormat(input),
                            GetElementFormat(output), node.Float("beta", 1)};
  builder.AddInPlace({{plan.input}, {plan.output}, {}, MakeStepFactory<SoftmaxStep>(plan)});
}

}  // namespace tenon::xnnpack
