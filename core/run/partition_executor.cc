#include "core/run/partition_executor.h"

#include <algorithm>

#include "core/ops/op_def.h"
#include "core/run/control.h"

namespace tenon {

PartitionExecutor::PartitionExecutor(const Plan& plan, const Partition& partition, ExecutionContext& execution)
    : plan_(plan), partition_(partition), execution_(execution), usage_tracker_(execution.memory_usage.AddTracker()) {
  if (partition.accelerator == kCore) {
    control_ =
        std::make_unique<ControlRunner>(plan.graph->nodes[partition.region.nodes[0]], partition.bodies, execution);
  }
}

PartitionExecutor::PartitionExecutor(PartitionExecutor&&) noexcept = default;
PartitionExecutor::~PartitionExecutor() = default;

bool PartitionExecutor::HasNewSizes(const GraphSizes& sizes) {
  WriteSizeKey(partition_.region, sizes, new_key_);
  return key_ != new_key_;
}

void PartitionExecutor::RetryAccelerator() {
  if (fallback_scope_ == FallbackScope::kNextShape) key_.reset();
}

Result<bool> PartitionExecutor::Resize(const GraphSizes& sizes) {
  if (!control_ && context_generation_ != execution_.context_generations[partition_.accelerator]) {
    context_generation_ = execution_.context_generations[partition_.accelerator];
    instance_.reset();
    context_.reset();
    fallback_scope_.reset();
    key_.reset();
  }
  bool changed = HasNewSizes(sizes);
  const bool is_lost = !control_ && execution_.is_device_lost[partition_.accelerator];
  if (is_lost && fallback_scope_ != FallbackScope::kSessionEnds) {
    TENON_TRY(FallBack("run", MakeError(ErrorCode::kDeviceLost, "the device was lost"), FallbackScope::kSessionEnds));
  }
  if (changed && fallback_scope_ != FallbackScope::kSessionEnds) {
    key_.reset();  // So that a failure here is not mistaken for a sized instance later.
    fallback_scope_.reset();
    requirements_.Reset(partition_.region, sizes);
    // Core has checked the shapes, so any failure other than the memory limit is the accelerator's.
    if (const Status resized = ResizeInstance(sizes); !resized.ok()) {
      if (resized.error().code == ErrorCode::kLimitExceeded) {
        return execution_.placer.AddPartitionContext(partition_.accelerator, "resize", *plan_.graph, partition_.region,
                                                     resized.error());
      }
      TENON_TRY(FallBack("resize", resized.error(), FallbackScope::kNextShape));
    }
  }
  if (changed) key_ = new_key_;
  changed |= std::exchange(has_new_fallback_, false);
  for (size_t i = 0; fallback_scope_ && i < fallback_steps_.size(); ++i) {
    TENON_ASSIGN(const bool fallback_changed, fallback_steps_[i].Resize(sizes));
    changed |= fallback_changed;
  }
  return changed;
}

Status PartitionExecutor::ResizeInstance(const GraphSizes& sizes) {
  if (control_) return {};
  tensor_bytes_ = 0;
  for (const TensorId id : partition_.region.inputs) tensor_bytes_ += sizes.bytes(id);
  for (const NodeId node : partition_.region.nodes) {
    for (const TensorId id : plan_.graph->nodes[node].outputs) tensor_bytes_ += sizes.bytes(id);
  }
  RecordMemoryUsage();
  if (!instance_) {
    TENON_ASSIGN(Context * context, execution_.GetOrCreateContext(partition_.accelerator));
    TENON_ASSIGN(instance_, partition_.program->Instantiate(*context));
    context_ = context->shared_from_this();
  }
  ++resizes;
  TENON_TRY(instance_->Resize(sizes, requirements_));
  for (size_t output = 0; output < requirements_.outputs.size(); ++output) {
    int& input = requirements_.outputs[output].updated_input;
    if (input < 0) continue;
    if (update_paths_.empty()) update_paths_ = FindUpdatePaths(*plan_.graph, partition_.region);
    if (!update_paths_[output].AllowsInPlace(input, sizes)) input = -1;
  }
  return {};
}

Status PartitionExecutor::FallBack(std::string_view action, const Error& error, FallbackScope scope) {
  const Placer& placer = execution_.placer;
  Error annotated_error =
      placer.AddPartitionContext(partition_.accelerator, action, *plan_.graph, partition_.region, error);
  if (!placer.TryBeginFallback(partition_.accelerator, annotated_error)) return annotated_error;
  if (!fallback_plan_) {
    Result<Plan> plan = placer.PlaceFallback(plan_.graph, partition_);
    if (!plan.ok())
      return MakeError(annotated_error.code, "{}. The fallback also failed: {}", annotated_error.message,
                       plan.error().message);
    fallback_plan_ = std::make_unique<Plan>(*std::move(plan));
    for (const Partition& partition : fallback_plan_->partitions)
      fallback_steps_.emplace_back(*fallback_plan_, partition, execution_);
  }
  for (const NodeId id : partition_.region.nodes)
    fallback_plan_->declined[id][partition_.accelerator] = annotated_error.message;
  const bool is_lost = error.code == ErrorCode::kDeviceLost;
  if (is_lost) execution_.is_device_lost[partition_.accelerator] = true;
  fallback_scope_ = is_lost ? FallbackScope::kSessionEnds : scope;
  has_new_fallback_ = true;
  ++execution_.fallback_count;
  return {};
}

void PartitionExecutor::ReleaseMemory() {
  if (control_) control_->ReleaseMemory();
  std::ranges::for_each(fallback_steps_, &PartitionExecutor::ReleaseMemory);
  if (!fallback_scope_) key_.reset();
  // An instance holds the state of its random number generators.
  const auto is_random = [&](NodeId id) { return plan_.graph->nodes[id].def->effects == Effects::kRandom; };
  if (std::ranges::any_of(partition_.region.nodes, is_random)) return;
  instance_.reset();
  context_.reset();
}

void PartitionExecutor::CollectActive(std::vector<PartitionExecutor*>& active) {
  if (!fallback_scope_) return active.push_back(this);
  for (PartitionExecutor& fallback_step : fallback_steps_) fallback_step.CollectActive(active);
}

}  // namespace tenon
