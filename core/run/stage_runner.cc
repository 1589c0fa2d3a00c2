#include "core/run/stage_runner.h"

#include <algorithm>

#include "core/base/limit_name.h"
#include "core/run/control.h"

namespace tenon {
namespace {

bool ProducesInputFor(const PartitionExecutor& earlier, const PartitionExecutor& later) {
  const std::vector<TensorId>& outputs = earlier.partition().region.outputs;
  return std::ranges::find_first_of(outputs, later.partition().region.inputs) != outputs.end();
}

// Moves each asynchronous step before the synchronous steps that it does not depend on, so that they overlap. A step
// that depends on another asynchronous step is not moved, because that would make the wait earlier.
void StartAsynchronousStepsEarly(std::vector<PartitionExecutor*>& steps) {
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    if (!(*step)->is_asynchronous()) continue;
    const auto is_awaited = [&](const PartitionExecutor* earlier) {
      return earlier->is_asynchronous() && ProducesInputFor(*earlier, **step);
    };
    auto position = step;
    while (position != steps.begin() && !position[-1]->is_asynchronous() && !ProducesInputFor(*position[-1], **step))
      --position;
    if (position != step && std::none_of(steps.begin(), position, is_awaited)) std::rotate(position, step, step + 1);
  }
}

}  // namespace

void StageRunner::Add(const Plan& plan, const Partition& partition) {
  steps_.emplace_back(plan, partition, execution_);
}

const std::vector<PartitionExecutor*>& StageRunner::GetActiveSteps() {
  if (is_planned_) return active_;
  active_.clear();
  for (PartitionExecutor& step : steps_) step.CollectActive(active_);
  StartAsynchronousStepsEarly(active_);
  return active_;
}

Status StageRunner::Prepare() {
  // After a device allocation fails, all partitions on that device fall back. Retry them when any partition's shapes
  // change, because the arena may now fit.
  if (device_allocation_failed_ &&
      std::ranges::any_of(steps_, [&](PartitionExecutor& step) { return step.HasNewSizes(sizes_); })) {
    device_allocation_failed_ = false;
    std::ranges::for_each(steps_, &PartitionExecutor::RetryAccelerator);
  }
  // Repeats until no fallback occurs: a lost device makes other partitions fall back, and a failed allocation requires
  // a new memory plan.
  do {
    observed_fallback_count_ = execution_.fallback_count;
    const bool was_planned = std::exchange(is_planned_, false);
    bool changed = false;
    for (PartitionExecutor& step : steps_) {
      TENON_ASSIGN(const bool resized, step.Resize(sizes_));
      changed |= resized;
    }
    if (observed_fallback_count_ != execution_.fallback_count) continue;
    if (changed || !was_planned) {
      const bool can_update_plan = was_planned && RunsOriginalSteps();
      GetActiveSteps();
      if (!can_update_plan || !RunsOriginalSteps() || !TryUpdateMemoryPlan(memory_, active_, sizes_))
        memory_ = PlanMemory(active_, sizes_, persistent_);
    }
    TENON_TRY(ReserveArenas());
    is_planned_ = observed_fallback_count_ == execution_.fallback_count;
  } while (!is_planned_);
  return {};
}

bool StageRunner::RunsOriginalSteps() const {
  return std::ranges::equal(
      active_, steps_, [](const PartitionExecutor* active, const PartitionExecutor& own) { return active == &own; });
}

Status StageRunner::ReserveArenas() {
  const size_t limit = execution_.placer.options().limits.memory_bytes;
  for (const auto& [space, bytes] : memory_.arena_bytes) {
    Status reserved = bytes <= limit
                          ? arenas_.Reserve(space, bytes, memory_.host_alignment)
                          : MakeError(ErrorCode::kLimitExceeded,
                                      "the memory plan for these shapes requires {} bytes, over the limit of {}. Use a "
                                      "smaller input, or raise {}.",
                                      bytes, limit, FormatLimitName("memory_bytes"));
    if (reserved.ok()) continue;
    if (space.is_host()) return reserved;
    TENON_TRY(FallBackAccelerator(space.accelerator, "allocate memory for", reserved.error(),
                                  PartitionExecutor::FallbackScope::kNextShape));
    device_allocation_failed_ = true;
  }
  return {};
}

Status StageRunner::Run() {
  if (is_prepared()) TENON_TRY(ReserveArenas());  // A later stage may have lost a device's arena, trying to grow it.
  if (!is_prepared()) TENON_TRY(Prepare());
  for (const int slot : memory_.persistent_outputs) {
    if (!memory_.slots[slot].is_transfer_target) TENON_TRY(ReservePersistent(memory_.slots[slot]));
  }
  const Status status = RunSteps();
  // Pending asynchronous work must finish before its borrowed buffers become invalid.
  for (size_t step = 0; !status.ok() && step < active_.size(); ++step) {
    if (active_[step]->is_asynchronous()) static_cast<void>(active_[step]->instance().Finish());
  }
  return status;
}

void StageRunner::ReleaseMemory() {
  InvalidateMemoryPlan();
  std::ranges::for_each(steps_, &PartitionExecutor::ReleaseMemory);
}

Status StageRunner::RunSteps() {
  // When timing single operators, steps are serialized, so that each time excludes the other steps.
  const bool overlaps = !execution_.timing || !execution_.placer.options().split_partitions;
  for (int step = 0;; ++step) {
    for (const int earlier : memory_.steps[step].finish_first) TENON_TRY(overlaps ? Finish(earlier) : Status());
    if (step == std::ssize(active_)) return {};
    TENON_TRY(execution_.cancel_signal.Check());
    TENON_TRY(Start(step));
    if (!overlaps || !active_[step]->is_asynchronous()) TENON_TRY(Finish(step));
  }
}

Status StageRunner::Start(int index) {
  PartitionExecutor& step = *active_[index];
  const MemoryPlan::StepSlots& slots = memory_.steps[index];
  ++step.runs;
  step.RecordMemoryUsage();
  if (execution_.timing) step.timings.emplace_back(PartitionExecutor::Clock::now(), PartitionExecutor::Clock::now());
  TENON_TRY(Copy(slots.copies_in));
  undo_logs_.clear();
  if (!step.control()) {
    for (const MemoryPlan::Transfer& transfer : slots.transfers) TENON_TRY(TransferState(slots, transfer));
  }
  // Assigned in place: push_back copies from the stack, which stalls store forwarding and is slow for small partitions.
  const auto get_buffer = [&](int slot) { return arenas_.GetBuffer(memory_.slots[slot]); };
  buffers_.resize(slots.inputs.size() + slots.outputs.size());
  const auto output_buffers = std::ranges::transform(slots.inputs, buffers_.begin(), get_buffer).out;
  if (step.control()) return StartControl(step, slots);

  std::ranges::transform(slots.outputs, output_buffers, get_buffer);
  const std::span<const TenonBuffer> buffers = buffers_;
  const Status started = step.instance().Start({buffers.first(slots.inputs.size()), buffers.last(slots.outputs.size()),
                                                get_buffer(slots.scratch), execution_.cancel_signal, undo_logs_});
  return started.ok() ? started : HandleStepFailure(step, started.error());
}

Status StageRunner::StartControl(PartitionExecutor& step, const MemoryPlan::StepSlots& slots) {
  input_states_.assign(slots.inputs.size(), nullptr);
  for (const MemoryPlan::Transfer& transfer : slots.transfers) {
    StateBuffer* const state = memory_.slots[slots.inputs[transfer.input]].GetState();
    if (state && !state->is_frozen) input_states_[transfer.input] = state;
  }
  return step.control()->Run(step.partition().region, buffers_, input_states_, sizes_, persistent_);
}

Status StageRunner::TransferState(const MemoryPlan::StepSlots& slots, const MemoryPlan::Transfer& transfer) {
  const Slot& source = memory_.slots[slots.inputs[transfer.input]];
  StateBuffer* const state = source.GetState();
  const auto can_use_state = [&](int output) {
    const Slot& target = memory_.slots[slots.outputs[output]];
    return state->CanHold(target.space, target.bytes, target.padding) &&
           (!target.persistent || target.persistent->CanUseState(state));
  };
  const bool is_in_place = state && !state->is_frozen && std::ranges::all_of(transfer.outputs, can_use_state);
  for (const int output : transfer.outputs) {
    Slot& target = memory_.slots[slots.outputs[output]];
    target.SetState(is_in_place ? state : nullptr);
    if (is_in_place) {
      TENON_TRY(state->Reserve(target.bytes, std::min(source.bytes, target.bytes)));
      state->is_frozen = transfer.outputs.size() > 1;
      undo_logs_.resize(slots.outputs.size());
      undo_logs_[output] = state;
    } else if (target.persistent) {
      TENON_TRY(ReservePersistent(target));
    }
  }
  return {};
}

Status StageRunner::ReservePersistent(const Slot& slot) {
  return slot.persistent->Reserve(sizes_.graph().tensors[slot.persistent_id], slot.bytes);
}

Status StageRunner::Finish(int index) {
  PartitionExecutor& step = *active_[index];
  if (step.is_asynchronous()) {
    if (const Status finished = step.instance().Finish(); !finished.ok())
      return HandleStepFailure(step, finished.error());
  }
  TENON_TRY(Copy(memory_.steps[index].copies_out));
  if (execution_.timing) step.timings.back().second = PartitionExecutor::Clock::now();
  return {};
}

Status StageRunner::Copy(const std::vector<MemoryPlan::Copy>& copies) {
  for (const MemoryPlan::Copy& copy : copies) {
    int failed_accelerator = kCore;
    Status copied = arenas_.Copy(memory_.slots[copy.from], memory_.slots[copy.to],
                                 sizes_.View<const std::byte>(copy.tensor, nullptr), failed_accelerator);
    if (copied.ok()) continue;
    if (failed_accelerator == kCore || copied.error().code == ErrorCode::kInvalidInput)
      return copied;  // For example, an invalid buffer from the app.
    TENON_TRY(FallBackAccelerator(failed_accelerator, "copy tensors for", copied.error(),
                                  PartitionExecutor::FallbackScope::kSessionEnds));
    return copied;
  }
  return {};
}

Status StageRunner::FallBackAccelerator(int accelerator, std::string_view action, const Error& error,
                                        PartitionExecutor::FallbackScope scope) {
  const int64_t before = execution_.fallback_count;
  for (PartitionExecutor* step : active_) {
    if (step->partition().accelerator == accelerator) TENON_TRY(step->FallBack(action, error, scope));
  }
  execution_.should_retry =
      execution_.fallback_count != before && scope == PartitionExecutor::FallbackScope::kSessionEnds;
  return execution_.fallback_count != before ? Status() : error;
}

// Always ends the run. If a fallback is available, sets `should_retry`, and the session restarts the run.
Error StageRunner::HandleStepFailure(PartitionExecutor& step, const Error& error) {
  TENON_TRY(execution_.cancel_signal.Check());
  const Partition& partition = step.partition();
  if (error.code == ErrorCode::kInvalidInput || error.code == ErrorCode::kLimitExceeded) {
    return execution_.placer.AddPartitionContext(partition.accelerator, "run", sizes_.graph(), partition.region, error);
  }
  const Status fallback_status = step.FallBack("run", error, PartitionExecutor::FallbackScope::kSessionEnds);
  execution_.should_retry = fallback_status.ok();
  return fallback_status.ok() ? error : fallback_status.error();
}

}  // namespace tenon
