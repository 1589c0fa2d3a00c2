#include "lowering/lowering_plan.h"

#include "lowering/dynamic_range.h"
#include "lowering/elementwise.h"

namespace tenon::opencl {
namespace {

bool HasOnlyEmptyOutputs(Node sized) {
  for (size_t i = 0; i < sized.outputs().size(); ++i) {
    if (sized.output(i).count() > 0) return false;
  }
  return true;
}

}  // namespace

LoweringPlan::LoweringPlan(Graph partition) {
  const auto can_fuse = [](Node composite) { return !GetUnsupportedReason(composite); };
  for (const plugin::NodeIndex index : plugin::SubstituteComposites(partition, can_fuse)) Add(partition, index);
}

void LoweringPlan::Add(Graph partition, plugin::NodeIndex index) {
  const Node node = index.GetNode(partition);
  const Lowering& lowering = *FindLowering(node);
  steps_.push_back({&lowering, index});
  kernels_.Add(lowering.kernels);
  if (HasFusedTanh(node)) kernels_.Add({kUnary});
  if (RoundsActivations(node)) kernels_.Add(kRoundingKernels);
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Tensor tensor = node.input(i);
    if (!tensor || !tensor.is_constant() || lowering.GetRole(i) == Role::kShape) continue;
    if (i == 1 && lowering.filter && lowering.filter(node).groups >= 0) {
      filters_.try_emplace(lowering.filter(node), static_cast<int32_t>(filters_.size()));
    } else {
      constants_.insert(tensor.id());
    }
  }
}

LaunchList LoweringPlan::BuildLaunchList(Graph sized, const Tuning& tuning, uint64_t alignment,
                                         bool are_filters_finite) const {
  LaunchListBuilder builder(sized, tuning, filters_, are_filters_finite);
  for (const Step& step : steps_) {
    const Node node = step.index.GetNode(sized);
    if (HasOnlyEmptyOutputs(node)) continue;
    step.lowering->lower(builder, node);
    if (HasFusedTanh(node)) AddTanh(builder, node.output());
  }
  return std::move(builder).Finish(alignment);
}

}  // namespace tenon::opencl
