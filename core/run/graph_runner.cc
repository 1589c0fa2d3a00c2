#include "core/run/graph_runner.h"

#include <algorithm>

#include "core/ops/op_def.h"

namespace tenon {

GraphRunner::GraphRunner(const Plan& plan, ExecutionContext& execution)
    : sizes_(*plan.graph, execution.placer.options().limits, *execution.threads), arenas_(execution) {
  stages_.reserve(sizes_.stage_count());
  for (int stage = 0; stage < sizes_.stage_count(); ++stage)
    stages_.emplace_back(sizes_, persistent_, arenas_, execution);
  for (const Partition& partition : plan.partitions) stages_[partition.stage].Add(plan, partition);
  FindPersistentTensors();
}

void GraphRunner::FindPersistentTensors() {
  for (const TensorId input : graph().inputs) persistent_[input];
  folded_.resize(stages_.size());
  const Uses uses(graph());
  for (const Node& node : graph().nodes) {
    for (const TensorId output : node.outputs) {
      const auto is_later_consumer = [&](NodeId id) {
        const Node& reader = graph().nodes[id];
        return !reader.folded && (node.folded || reader.run_stage > node.run_stage);
      };
      const bool is_read_later =
          uses.is_output(output) || std::ranges::any_of(uses.consumers(output), is_later_consumer);
      if (is_read_later || (node.def->effects == Effects::kControl && !uses.consumers(output).empty()))
        persistent_[output];
      if (is_read_later && node.folded) folded_[node.size_stage].push_back(output);
    }
  }
  for (auto& [id, tensor] : persistent_) {
    if (uses.is_output(id)) tensor.last_stage = sizes_.stage_count();
    for (const NodeId reader : uses.consumers(id)) {
      if (!graph().nodes[reader].folded)
        tensor.last_stage = std::max(tensor.last_stage, graph().nodes[reader].run_stage);
    }
  }
}

Status GraphRunner::Resize(std::span<const Extents> input_shapes) {
  const auto get_shape = [&](TensorId id) -> const Extents& { return sizes_.shape(id); };
  if (is_sized_ && std::ranges::equal(graph().inputs, input_shapes, {}, get_shape)) return {};
  is_sized_ = false;
  for (size_t i = 0; i < input_shapes.size(); ++i) TENON_TRY(sizes_.SetShape(graph().inputs[i], input_shapes[i]));
  TENON_TRY(SizeStage(0));
  is_sized_ = true;
  return {};
}

Status GraphRunner::SizeStage(int stage) {
  for (const TensorId operand : sizes_.data_read_by(stage))
    sizes_.SetValue(operand, persistent_.at(operand).host_data());
  TENON_TRY(sizes_.Propagate(stage));
  for (const TensorId id : folded_[stage]) persistent_.at(id).Borrow(sizes_.value(id));
  return stages_[stage].Prepare();
}

Status GraphRunner::Run() {
  for (int stage = 0; stage < std::ssize(stages_); ++stage) {
    if (stage > 0) TENON_TRY(SizeStage(stage));
    TENON_TRY(stages_[stage].Run());
  }
  return {};
}

void GraphRunner::ReleaseMemory() {
  is_sized_ = false;
  std::ranges::for_each(stages_, &StageRunner::ReleaseMemory);
  arenas_.ReleaseMemory();
  sizes_.ReleaseMemory();
  for (auto& [id, tensor] : persistent_) {
    if (!std::ranges::contains(graph().inputs, id) && !std::ranges::contains(graph().outputs, id)) tensor.block = {};
  }
}

void GraphRunner::InvalidateMemoryPlans() {
  for (StageRunner& stage : stages_) stage.InvalidateMemoryPlan();
}

TensorView GraphRunner::GetOutput(size_t index) const {
  const TensorId id = graph().outputs[index];
  return sizes_.View<const std::byte>(
      id, graph().tensors[id].is_constant() ? sizes_.value(id) : persistent_.at(id).host_data());
}

}  // namespace tenon
