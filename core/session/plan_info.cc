// Describes a session's partitions as a PlanInfo.
#include <algorithm>
#include <unordered_map>

#include "core/infer/control_flow.h"
#include "core/run/control.h"
#include "core/session/session_state.h"

namespace tenon {
namespace {

class PlanDescriber {
 public:
  PlanDescriber(const Session::State& state, GraphRunner& runner, std::string scope, PlanInfo& info,
                int& composite_count)
      : state_(state),
        runner_(runner),
        graph_(runner.graph()),
        scope_(std::move(scope)),
        info_(info),
        composite_count_(composite_count) {}

  void Describe(const Plan& plan) {
    for (StageRunner& stage : runner_.stages()) {
      const std::vector<PartitionExecutor*>& steps = stage.GetActiveSteps();
      for (size_t i = 0; i < steps.size(); ++i) {
        info_.partitions.push_back(DescribePartition(plan, *steps[i], stage.memory_plan(), i));
        if (steps[i]->control()) DescribeBodies(*steps[i]);
      }
    }
  }

 private:
  PlanInfo::Partition DescribePartition(const Plan& plan, const PartitionExecutor& step, const MemoryPlan* memory,
                                        size_t position) {
    const Partition& partition = step.partition();
    PlanInfo::Partition described = {.accelerator = state_.context.placer.GetAcceleratorName(partition.accelerator),
                                     .kind = NameOf(partition.node_class),
                                     .scope = scope_,
                                     .stage = partition.stage,
                                     .scratch_bytes = step.requirements().scratch.bytes,
                                     .resizes = step.resizes,
                                     .runs = step.runs,
                                     .timings = step.timings};
    for (const NodeId id : partition.region.nodes) described.nodes.push_back(DescribeNode(id, plan, step.plan()));
    for (const TensorId id : partition.region.inputs) described.inputs.push_back({GetTensorIndex(id)});
    for (const TensorId id : partition.region.outputs) described.outputs.push_back({GetTensorIndex(id)});
    if (memory && !step.control()) {
      const MemoryPlan::StepSlots& slots = memory->steps[position];
      const Requirements& requirements = step.requirements();
      DescribePorts(partition.region.inputs, requirements.inputs, slots.inputs, slots.copies_in, *memory,
                    described.inputs);
      DescribePorts(partition.region.outputs, requirements.outputs, slots.outputs, slots.copies_out, *memory,
                    described.outputs);
    }
    return described;
  }

  void DescribePorts(const std::vector<TensorId>& tensors, const std::vector<Requirement>& requirements,
                     const std::vector<int>& slots, const std::vector<MemoryPlan::Copy>& copies,
                     const MemoryPlan& memory, std::vector<PlanInfo::Port>& ports) const {
    for (size_t i = 0; i < tensors.size(); ++i) {
      BufferRequirements& described = ports[i].requirements.emplace(GetHostRequirements(runner_.sizes(), tensors[i]));
      described.bytes = requirements[i].bytes;
      described.alignment = requirements[i].alignment;
      described.padding = requirements[i].padding;
      if (!requirements[i].strides.empty())
        described.strides.assign(requirements[i].strides.begin(), requirements[i].strides.end());
      const MemorySpace space = memory.slots[slots[i]].space;
      described.memory_kind = space.kind;
      if (!space.is_host()) described.accelerator = state_.context.placer.GetAcceleratorName(space.accelerator);
      ports[i].copied = std::ranges::count(copies, tensors[i], &MemoryPlan::Copy::tensor) > 0;
    }
  }

  // `active_plan` differs from `compiled_plan` after a fallback.
  PlanInfo::Node DescribeNode(NodeId id, const Plan& compiled_plan, const Plan& active_plan) {
    const Node& node = graph_.nodes[id];
    PlanInfo::Node described = {.op = node.op, .sources = node.sources};
    for (const TensorId input : node.inputs) {
      if (input != kNoTensor && !graph_.tensors[input].is_constant()) described.inputs.push_back(GetTensorIndex(input));
    }
    for (const TensorId output : node.outputs) described.outputs.push_back(GetTensorIndex(output));
    if (node.composite >= 0) {
      const auto [entry, is_new] = composite_indices_.try_emplace(node.composite, composite_count_);
      if (is_new) ++composite_count_;
      described.composite = {entry->second, graph_.composites[node.composite].name, active_plan.is_grouped[id]};
    }
    for (const Plan* plan : {&compiled_plan, &active_plan}) {
      if (!plan->declined.contains(id)) continue;
      for (const auto& [accelerator, reason] : plan->declined.at(id)) {
        described.declined[state_.context.placer.GetAcceleratorName(accelerator)] = reason;
      }
    }
    return described;
  }

  void DescribeBodies(const PartitionExecutor& step) {
    const Node& node = graph_.nodes[step.partition().region.nodes[0]];
    for (size_t i = 0; i < node.bodies.size(); ++i) {
      const std::string scope = (scope_.empty() ? "" : scope_ + "; ") + DescribeBody(node, i);
      PlanDescriber(state_, *step.control()->bodies()[i], scope, info_, composite_count_)
          .Describe(step.partition().bodies[i]);
    }
  }

  int GetTensorIndex(TensorId id) {
    const auto [entry, is_new] = indices_.try_emplace(id, static_cast<int>(info_.tensors.size()));
    if (!is_new) return entry->second;
    const Tensor& tensor = graph_.tensors[id];
    info_.tensors.push_back(MakeTensorInfo(tensor, id, tensor.shape));
    for (const Dim& dim : tensor.shape.value_or(Shape())) {
      for (const std::string& name : dim.GetSymbolNames())
        info_.symbols[name] = state_.prepared_graph.symbols.origins().at(name);
    }
    return entry->second;
  }

  const Session::State& state_;
  GraphRunner& runner_;
  const Graph& graph_;
  const std::string scope_;
  PlanInfo& info_;
  int& composite_count_;  // In all scopes.
  std::unordered_map<TensorId, int> indices_;
  std::unordered_map<int32_t, int> composite_indices_;
};

}  // namespace

PlanInfo DescribePlan(Session::State& state) {
  PlanInfo info;
  int composite_count = 0;
  PlanDescriber(state, state.runner, "", info, composite_count).Describe(state.compilation->plan);
  return info;
}

void ClearTimings(GraphRunner& runner) {
  for (StageRunner& stage : runner.stages()) {
    for (PartitionExecutor* step : stage.GetActiveSteps()) {
      step->timings.clear();
      if (!step->control()) continue;
      for (const std::unique_ptr<GraphRunner>& body : step->control()->bodies()) ClearTimings(*body);
    }
  }
}

BufferRequirements GetHostRequirements(const GraphSizes& sizes, TensorId tensor) {
  const Extents& shape = sizes.shape(tensor);
  const Extents strides = GetDenseByteStrides(sizes.graph().tensors[tensor].type, shape);
  return {{shape.begin(), shape.end()},
          sizes.bytes(tensor),
          kHostAlignment,
          kHostPadding,
          {strides.begin(), strides.end()}};
}

}  // namespace tenon
