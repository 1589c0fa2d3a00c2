#include "core/run/memory_planner.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "tenon/plugin/arena.hpp"

namespace tenon {
namespace {

bool AcceptsMemorySpace(int accelerator, const Requirement& requirement, MemorySpace space) {
  return std::ranges::any_of(requirement.kinds,
                             [&](uint32_t kind) { return MemorySpace::FromKind(accelerator, kind) == space; });
}

// An arena slot can still grow to satisfy `requirement`; a persistent slot cannot.
bool SatisfiesRequirement(const Slot& slot, int accelerator, const Requirement& requirement) {
  if (!AcceptsMemorySpace(accelerator, requirement, slot.space) || slot.strides != requirement.strides) return false;
  const bool is_aligned = !slot.space.is_host() || slot.alignment >= requirement.alignment;
  return !slot.persistent || (is_aligned && slot.bytes >= requirement.bytes && slot.padding >= requirement.padding);
}

int GetSourceInput(const Requirement& output) {
  return output.same_as_input >= 0 ? output.same_as_input : output.updated_input;
}

class MemoryPlanner {
 public:
  MemoryPlanner(std::span<PartitionExecutor* const> steps, const GraphSizes& sizes, PersistentTensors& persistent)
      : steps_(steps),
        sizes_(sizes),
        persistent_(persistent),
        finished_by_(steps.size(), static_cast<int32_t>(steps.size())) {}

  MemoryPlan Run() {
    plan_.steps.resize(steps_.size() + 1);
    for (int32_t step = 0; step < std::ssize(steps_); ++step) {
      const std::vector<TensorId>& inputs = steps_[step]->partition().region.inputs;
      for (size_t i = 0; i < inputs.size(); ++i) tensors_[inputs[i]].readers.emplace_back(step, i);
    }
    for (step_ = 0; step_ < std::ssize(steps_); ++step_) PlanStep();
    busy_until_.assign(plan_.slots.size(), -1);
    shared_with_.assign(plan_.slots.size(), -1);
    for (step_ = 0; step_ < std::ssize(steps_); ++step_) {
      PlanTransfers();
      if (steps_[step_]->is_asynchronous()) PlanWait();
    }
    AssignOffsets();
    return std::move(plan_);
  }

 private:
  struct TensorUse {
    boost::container::small_vector<int, 2> slots;  // The first is the one that it is written to.
    boost::container::small_vector<std::pair<int32_t, size_t>, 2> readers;  // Steps, and which input of each.
  };

  int accelerator() const { return steps_[step_]->partition().accelerator; }

  void PlanStep() {
    const Region& region = steps_[step_]->partition().region;
    const Requirements& requirements = steps_[step_]->requirements();
    MemoryPlan::StepSlots& planned = plan_.steps[step_];
    for (const auto& [id, requirement] : std::views::zip(region.inputs, requirements.inputs)) {
      planned.inputs.push_back(AssignInputSlot(id, requirement));
    }
    if (steps_[step_]->control()) return;  // It writes persistent tensors, whose sizes may be unknown.
    for (const auto& [id, requirement] : std::views::zip(region.outputs, requirements.outputs)) {
      planned.outputs.push_back(AssignOutputSlot(id, requirement));
      planned.source_inputs.push_back(GetSourceInput(requirement));
      const auto& readers = tensors_[id].readers;
      if (!readers.empty()) finished_by_[step_] = std::min(finished_by_[step_], readers.front().first);
    }
    planned.scratch = AddSlot(requirements.scratch, requirements.scratch.kinds[0]);
  }

  int AssignInputSlot(TensorId id, const Requirement& requirement) {
    auto& slots = tensors_[id].slots;
    if (slots.empty()) slots.push_back(AddPersistentSlot(id));
    for (const int slot : slots) {
      if (SatisfiesRequirement(plan_.slots[slot], accelerator(), requirement)) return ExtendSlot(slot, requirement);
    }
    const auto on_host = std::ranges::find_if(slots, [&](int slot) { return plan_.slots[slot].space.is_host(); });
    const int source = on_host == slots.end() ? slots[0] : *on_host;
    plan_.slots[source].last_step = step_;
    slots.push_back(AddSlot(requirement, requirement.kinds[0]));
    plan_.is_unaliased = false;
    plan_.steps[step_].copies_in.push_back({id, source, slots.back()});
    return slots.back();
  }

  int AssignOutputSlot(TensorId id, const Requirement& requirement) {
    auto& slots = tensors_[id].slots;
    if (persistent_.contains(id)) {
      const int persistent_slot = AddPersistentSlot(id);
      plan_.persistent_outputs.push_back(persistent_slot);
      if (!SatisfiesRequirement(plan_.slots[persistent_slot], accelerator(), requirement)) {
        slots.push_back(AddSlot(requirement, requirement.kinds[0]));
        plan_.is_unaliased = false;
        plan_.steps[step_].copies_out.push_back({id, slots[0], persistent_slot});
      }
      slots.push_back(persistent_slot);
    } else if (const int same =
                   requirement.same_as_input < 0 ? -1 : plan_.steps[step_].inputs[requirement.same_as_input];
               same >= 0 && requirement.strides.empty() &&
               SatisfiesRequirement(plan_.slots[same], accelerator(), requirement)) {
      plan_.is_unaliased = false;
      slots.push_back(ExtendSlot(same, requirement));
    } else {
      slots.push_back(AddSlot(requirement, SelectMemoryKind(id, requirement)));
    }
    return slots[0];
  }

  // Returns the first memory kind that avoids a copy for every reader, or else the writer's preferred kind.
  uint32_t SelectMemoryKind(TensorId id, const Requirement& requirement) {
    const auto satisfies_readers = [&](uint32_t kind) {
      return std::ranges::all_of(tensors_[id].readers, [&](const auto& reader) {
        const PartitionExecutor& step = *steps_[reader.first];
        return AcceptsMemorySpace(step.partition().accelerator, step.requirements().inputs[reader.second],
                                  MemorySpace::FromKind(accelerator(), kind));
      });
    };
    const auto kind = std::ranges::find_if(requirement.kinds, satisfies_readers);
    return kind == requirement.kinds.end() ? requirement.kinds[0] : *kind;
  }

  int ExtendSlot(int index, const Requirement& requirement) {
    Slot& slot = plan_.slots[index];
    slot.last_step = step_;
    slot.bytes = std::max(slot.bytes, requirement.bytes);
    slot.alignment = std::max(slot.alignment, requirement.alignment);
    slot.padding = std::max(slot.padding, requirement.padding);
    return index;
  }

  int AddSlot(const Requirement& requirement, uint32_t kind) {
    const MemorySpace space = MemorySpace::FromKind(accelerator(), kind);
    plan_.slots.push_back({.space = space,
                           .strides = requirement.strides,
                           .padding = space.is_host() ? kHostPadding : 0,
                           .first_step = step_});
    return ExtendSlot(static_cast<int>(plan_.slots.size() - 1), requirement);
  }

  int AddPersistentSlot(TensorId id) {
    PersistentTensor& persistent = persistent_.at(id);
    const uint64_t padding = persistent.space().is_host() ? kHostPadding : persistent.external_buffer->padding;
    plan_.slots.push_back({.space = persistent.space(),
                           .bytes = sizes_.bytes(id),
                           .padding = padding,
                           .persistent = &persistent,
                           .persistent_id = id});
    return static_cast<int>(plan_.slots.size() - 1);
  }

  void PlanTransfers() {
    MemoryPlan::StepSlots& planned = plan_.steps[step_];
    std::map<int, MemoryPlan::Transfer> candidates;
    for (int input = 0; steps_[step_]->control() && input < std::ssize(planned.inputs); ++input)
      candidates[input] = {input};
    for (int output = 0; output < std::ssize(planned.outputs); ++output) {
      const int input = planned.source_inputs[output];
      if (input >= 0) candidates.try_emplace(input, input).first->second.outputs.push_back(output);
    }
    for (const auto& [input, transfer] : candidates) {
      const int source = planned.inputs[input];
      if (!IsLastUse(source) || !CanShareMemory(transfer)) continue;
      for (const int output : transfer.outputs) plan_.slots[planned.outputs[output]].is_transfer_target = true;
      planned.transfers.push_back(transfer);
      if (transfer.outputs.size() != 1) continue;
      const int target = planned.outputs[transfer.outputs[0]];
      if (plan_.slots[source].persistent || plan_.slots[target].persistent) continue;
      shared_with_[target] = shared_with_[source] < 0 ? source : shared_with_[source];
    }
  }

  // Whether the current step reads the slot as one input, and nothing reads it concurrently or later.
  bool IsLastUse(int index) const {
    const Slot& slot = plan_.slots[index];
    if (slot.persistent && slot.persistent->last_stage > steps_[step_]->partition().stage) return false;
    return slot.last_step == step_ && busy_until_[index] < step_ &&
           std::ranges::count(plan_.steps[step_].inputs, index) == 1;
  }

  bool CanShareMemory(const MemoryPlan::Transfer& transfer) const {
    const MemoryPlan::StepSlots& planned = plan_.steps[step_];
    const Slot& source = plan_.slots[planned.inputs[transfer.input]];
    const std::vector<Requirement>& requirements = steps_[step_]->requirements().outputs;
    return source.strides.empty() && std::ranges::all_of(transfer.outputs, [&](int output) {
             const Slot& target = plan_.slots[planned.outputs[output]];
             const bool is_same_kind =
                 (requirements[output].same_as_input < 0) == (requirements[transfer.outputs[0]].same_as_input < 0);
             return is_same_kind && &target != &source && target.space == source.space && target.strides.empty() &&
                    (!target.space.is_host() || target.alignment <= kHostAlignment);
           });
  }

  // Nothing may reuse an asynchronous step's buffers until it has been finished.
  void PlanWait() {
    plan_.steps[finished_by_[step_]].finish_first.push_back(step_);
    const auto extend = [&](int slot) { busy_until_[slot] = std::max(busy_until_[slot], finished_by_[step_] - 1); };
    std::ranges::for_each(plan_.steps[step_].inputs, extend);
    std::ranges::for_each(plan_.steps[step_].outputs, extend);
    extend(plan_.steps[step_].scratch);
  }

  void AssignOffsets() {
    for (const Slot& slot : plan_.slots) {
      if (!slot.persistent) plan_.arena_bytes[slot.space] = 0;
    }
    for (auto& [space, arena_bytes] : plan_.arena_bytes) {
      std::vector<std::pair<Slot*, size_t>> members;  // Each with the index of its block.
      std::vector<size_t> block_indices(plan_.slots.size());
      std::vector<plugin::ArenaBlock> blocks;
      uint64_t alignment = kHostAlignment;
      for (size_t index = 0; index < plan_.slots.size(); ++index) {
        Slot& slot = plan_.slots[index];
        if (slot.persistent || slot.space != space) continue;
        block_indices[index] = shared_with_[index] < 0 ? blocks.size() : block_indices[shared_with_[index]];
        if (shared_with_[index] < 0) blocks.push_back({0, slot.first_step, slot.first_step});
        members.emplace_back(&slot, block_indices[index]);
        plugin::ArenaBlock& block = blocks[block_indices[index]];
        // Padding is only read, but a neighbour that is being written meanwhile would make that a race.
        block.bytes = std::max(block.bytes, slot.bytes + slot.padding);
        block.last_step = std::max({block.last_step, slot.last_step, busy_until_[index]});
        alignment = std::max(alignment, slot.alignment);
      }
      arena_bytes = std::max(plugin::PlanArena(blocks, alignment), alignment);
      for (const auto& [slot, block] : members) slot->offset = blocks[block].offset;
      if (space.is_host()) plan_.host_alignment = alignment;
    }
  }

  std::span<PartitionExecutor* const> steps_;
  const GraphSizes& sizes_;
  PersistentTensors& persistent_;
  MemoryPlan plan_;
  std::unordered_map<TensorId, TensorUse> tensors_;
  std::vector<int32_t> finished_by_;  // For each step, the first that reads its results.
  std::vector<int32_t> busy_until_;   // For each slot, the last step during which an asynchronous one may use it.
  std::vector<int> shared_with_;      // For each slot, the earlier one whose arena memory it takes over, or -1.
  int32_t step_ = 0;
};

}  // namespace

MemoryPlan PlanMemory(std::span<PartitionExecutor* const> steps, const GraphSizes& sizes,
                      PersistentTensors& persistent) {
  return MemoryPlanner(steps, sizes, persistent).Run();
}

bool TryUpdateMemoryPlan(MemoryPlan& plan, std::span<PartitionExecutor* const> steps, const GraphSizes& sizes) {
  if (!plan.is_unaliased) return false;
  for (Slot& slot : plan.slots) {
    if (slot.persistent) slot.bytes = sizes.bytes(slot.persistent_id);
  }
  for (size_t step = 0; step < steps.size(); ++step) {
    const MemoryPlan::StepSlots& planned = plan.steps[step];
    const Requirements& needed = steps[step]->requirements();
    const auto fits = [&](int index, const Requirement& requirement) {
      const Slot& slot = plan.slots[index];
      return SatisfiesRequirement(slot, steps[step]->partition().accelerator, requirement) &&
             slot.bytes == requirement.bytes && slot.alignment >= requirement.alignment &&
             slot.padding >= requirement.padding;
    };
    if (!std::ranges::equal(planned.inputs, needed.inputs, fits)) return false;
    if (steps[step]->control()) continue;
    if (!std::ranges::equal(planned.outputs, needed.outputs, fits) || !fits(planned.scratch, needed.scratch))
      return false;
    if (!std::ranges::equal(planned.source_inputs, needed.outputs, {}, {}, GetSourceInput)) return false;
  }
  return true;
}

}  // namespace tenon
