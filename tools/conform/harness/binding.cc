#include "tools/conform/harness/binding.h"

#include <ranges>

namespace tenon::conform {
namespace {

constexpr uint64_t kDeviceMargin = 128;
constexpr uint64_t kGrowthBytes = 2048;
constexpr uint64_t kMaxBlockBytes = uint64_t{1} << 30;

// Calls `visit(dense offset, strided offset, bytes)` for each run of elements that is contiguous in both layouts.
template <class Visit>
void ForEachContiguousRun(const TensorView& tensor, const Extents& strides, const Visit& visit) {
  if (strides.empty()) return visit(0, 0, tensor.bytes());
  size_t outer = strides.size();
  auto bytes = static_cast<int64_t>(BytesOf(tensor.type, 1));
  while (outer > 0 && strides[outer - 1] == bytes) bytes *= tensor.shape[--outer];
  const int64_t count = ElementCount(tensor.shape.first(outer));
  for (int64_t run_index = 0; run_index < count; ++run_index) {
    int64_t offset = 0;
    int64_t rest = run_index;
    for (size_t axis = outer; axis-- > 0; rest /= tensor.shape[axis])
      offset += rest % tensor.shape[axis] * strides[axis];
    visit(run_index * bytes, offset, bytes);
  }
}

}  // namespace

std::vector<Requirement> FlattenRequirements(const Requirements& requirements) {
  std::vector<Requirement> all = requirements.inputs;
  all.append_range(requirements.outputs);
  all.push_back(requirements.scratch);
  return all;
}

BufferPlacement BufferPlacement::MakeVariant(uint64_t iteration) {
  constexpr Edge kEdges[] = {Edge::kEnd, Edge::kExact, Edge::kEnd, Edge::kStart, Edge::kExact};
  constexpr uint32_t kKinds[] = {0, 0x55555555, 0x44444444, 0, 0x11111111, 0xAAAAAAAA, 0xFFFFFFFF};
  return {.edge = kEdges[iteration % std::size(kEdges)],
          .poison = iteration % 2 == 0 ? std::byte{0xFF} : std::byte{0x7F},
          .kinds = kKinds[iteration % std::size(kKinds)],
          .applies_aliases = iteration % 3 == 1,
          .shares_allocation = iteration % 4 != 2};
}

Binding::Binding(const Context& context, const Requirements& requirements, const BufferPlacement& placement)
    : context_(context), placement_(placement), input_count_(requirements.inputs.size()) {
  for (const Requirement& requirement : FlattenRequirements(requirements)) slots_.push_back({requirement});
  if (placement.applies_updates) MergeUpdateRequirements();
  for (size_t i = 0; i < slots_.size(); ++i) AssignSlot(i);
  for (Block& block : blocks_) Allocate(block);
  for (Slot& slot : slots_) {
    const Block& block = *slot.block;
    // The mapping may exceed the block's size, by a multiple of every alignment.
    if (!block.memory && placement.edge == BufferPlacement::Edge::kEnd)
      slot.offset += block.pages->bytes().size() - block.size;
    const uint64_t bytes = slot.requirement.bytes + placement.extra_bytes;
    buffers.push_back(block.memory ? block.memory->GetSlice(slot.offset, bytes)
                                   : TenonBuffer{sizeof(TenonBuffer), block.image().data() + slot.offset, 0, bytes});
  }
}

std::string Binding::GetLabel(size_t slot) const {
  if (slot < input_count_) return fmt::format("input {}", slot);
  return slot + 1 == slots_.size() ? "scratch" : fmt::format("output {}", slot - input_count_);
}

void Binding::MergeUpdateRequirements() {
  for (size_t input = 0; input < input_count_; ++input) {
    const auto is_update = [&](const Slot& slot) { return std::cmp_equal(slot.requirement.updated_input, input); };
    Slot merged = slots_[input];
    bool is_dense = merged.requirement.strides.empty();
    for (const Slot& update : slots_ | std::views::filter(is_update)) {
      const Requirement& required = update.requirement;
      auto& kinds = merged.requirement.kinds;
      kinds.erase(
          std::ranges::remove_if(kinds, [&](uint32_t kind) { return !std::ranges::contains(required.kinds, kind); })
              .begin(),
          kinds.end());
      merged.requirement.alignment = std::max(merged.requirement.alignment, required.alignment);
      merged.min_capacity = std::max(merged.min_capacity, required.bytes + placement_.extra_bytes + required.padding);
      is_dense &= required.strides.empty();
    }
    if (is_dense && !merged.requirement.kinds.empty()) {
      slots_[input] = std::move(merged);
    } else {
      for (Slot& update : slots_ | std::views::filter(is_update)) update.requirement.updated_input = -1;
    }
  }
}

void Binding::AssignSlot(size_t index) {
  Slot& slot = slots_[index];
  const Requirement& required = slot.requirement;
  slot.capacity =
      required.bytes + placement_.extra_bytes + required.padding + (placement_.reuses_buffers ? kGrowthBytes : 0);
  slot.capacity = std::max(slot.capacity, slot.min_capacity);
  int source = placement_.applies_aliases ? required.same_as_input : -1;
  if (placement_.applies_updates && required.updated_input >= 0) source = required.updated_input;
  if (const Slot* input = source >= 0 ? &slots_[source] : nullptr;
      input && input->requirement.strides.empty() && required.strides.empty() && input->capacity >= slot.capacity &&
      input->requirement.alignment >= required.alignment && std::ranges::contains(required.kinds, input->block->kind)) {
    slot = {required, input->block, input->offset, input->capacity, true};
    slot.block->is_written = true;
    return;
  }
  const uint32_t kind = required.kinds[(placement_.kinds >> (2 * index % 32) & 3) % required.kinds.size()];
  const bool is_host = kind == TENON_MEMORY_HOST;
  const auto pool = std::ranges::find(blocks_, kind, &Block::kind);
  Block& block = !is_host && placement_.shares_allocation && pool != blocks_.end() ? *pool : blocks_.emplace_back();
  block.kind = kind;
  block.label = GetLabel(index);
  slot.block = &block;
  if (placement_.edge == BufferPlacement::Edge::kExact ||
      (!is_host && placement_.edge == BufferPlacement::Edge::kEnd)) {
    slot.offset = AlignUp(block.size + kDeviceMargin, 2 * required.alignment) + required.alignment;
  } else {
    slot.offset = AlignUp(block.size, required.alignment);
  }
  block.size =
      is_host ? AlignUp(slot.offset + slot.capacity, required.alignment) : slot.offset + slot.capacity + kDeviceMargin;
  block.alignment = std::max(block.alignment, 2 * required.alignment);
  block.is_written |= index >= input_count_;
}

void Binding::Allocate(Block& block) {
  if (block.size > kMaxBlockBytes)
    throw MakeDeclinedOutcome(
        fmt::format("{} requires {} bytes, but the suite's limit is {}", block.label, block.size, kMaxBlockBytes));
  if (block.kind != TENON_MEMORY_HOST) block.memory.emplace(context_, block.kind, block.size);
  block.pages.emplace(block.size, block.label, block.alignment);
}

bool Binding::TryReuse(const Requirements& requirements) {
  const std::vector<Requirement> all = FlattenRequirements(requirements);
  for (size_t i = 0; i < all.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.is_alias || all[i].bytes + placement_.extra_bytes + all[i].padding > slot.capacity ||
        all[i].alignment > slot.requirement.alignment || !std::ranges::contains(all[i].kinds, slot.block->kind)) {
      return false;
    }
  }
  for (size_t i = 0; i < all.size(); ++i) {
    slots_[i].requirement = all[i];
    buffers[i].bytes = all[i].bytes + placement_.extra_bytes;
  }
  return true;
}

// Outputs and inputs get different poison values, so that a copy loop that overruns both is detected.
void Binding::Poison() {
  const auto fill_slot = [](const Slot& slot, uint64_t bytes, std::byte value) {
    const std::span<std::byte> rest = slot.block->image().subspan(slot.offset);
    std::fill_n(rest.begin(), std::min<uint64_t>(bytes, rest.size()), value);
  };
  for (const Block& block : blocks_) {
    if (block.is_read_only() && is_filled_) block.pages->SetWritable(true);
    std::ranges::fill(block.image(), block.is_written ? placement_.poison ^ std::byte{0x3C} : placement_.poison);
  }
  is_filled_ = true;
  for (const Slot& slot : std::span(slots_).first(input_count_))
    fill_slot(slot, slot.capacity + kDeviceMargin / 2, placement_.poison);
  fill_slot(slots_.back(), buffers.back().bytes, placement_.poison);
}

void Binding::Fill(const TestVector& test_vector) {
  Poison();
  for (size_t i = 0; i + 1 < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.is_alias) continue;
    const TensorId id = i < input_count_ ? test_vector.region.inputs[i] : test_vector.region.outputs[i - input_count_];
    const std::vector<std::byte> poisoned =
        i < input_count_ ? std::vector<std::byte>() : test_vector.MakePoisonedOutput(id);
    const std::byte* from = i < input_count_ ? test_vector.GetView(id).data : poisoned.data();
    std::byte* to = slot.block->pages->bytes().data() + slot.offset;
    ForEachContiguousRun(
        test_vector.GetView(id), slot.requirement.strides,
        [&](size_t dense, size_t strided, size_t bytes) { std::copy_n(from + dense, bytes, to + strided); });
  }
  for (Block& block : blocks_) {
    const std::span<std::byte> image = block.image();
    if (block.is_read_only()) {
      block.pages->SetWritable(false);
    } else {
      block.before.assign(image.begin(), image.end());
    }
    if (block.memory) Upload(context_, image.data(), block.memory->GetSlice(0, image.size()));
  }
}

const TenonIo* Binding::CopyIo(GuardedArguments& arguments) const {
  const auto list = [&](size_t first, size_t count) {
    return arguments.CopyList(count, [&](size_t i) { return arguments.CopyStruct(buffers[first + i]); });
  };
  const TenonIo* io = arguments.CopyStruct(TenonIo{.inputs = list(0, input_count_),
                                                   .outputs = list(input_count_, buffers.size() - input_count_ - 1),
                                                   .scratch = arguments.CopyStruct(buffers.back()),
                                                   .save_region = save_region});
  arguments.MakeReadOnly();
  return io;
}

void Binding::CollectOutputs() {
  for (Block& block : blocks_) {
    if (block.is_read_only()) continue;
    const std::span<std::byte> image = block.image();
    if (block.memory) Download(context_, block.memory->GetSlice(0, image.size()), image.data());
    block.after.assign(image.begin(), image.end());
  }
}

std::vector<std::byte> Binding::GetOutput(const TestVector& test_vector, size_t index) const {
  const Slot& slot = slots_[input_count_ + index];
  const TensorView tensor = test_vector.GetView(test_vector.region.outputs[index]);
  std::vector<std::byte> output(tensor.bytes());
  ForEachContiguousRun(tensor, slot.requirement.strides, [&](size_t dense, size_t strided, size_t bytes) {
    std::copy_n(slot.block->after.data() + slot.offset + strided, bytes, output.data() + dense);
  });
  return output;
}

void Binding::Verify(const TestVector& test_vector) {
  for (Block& block : blocks_) CheckUnwritten(block);
  for (size_t i = 0; i < test_vector.region.outputs.size(); ++i) {
    const TensorId id = test_vector.region.outputs[i];
    if (const int input = slots_[input_count_ + i].requirement.same_as_input; input >= 0) {
      const TensorView input_view = test_vector.GetView(test_vector.region.inputs[input]);
      if (!test_vector.IsWithinTolerance(id, {input_view.data, input_view.bytes()})) {
        throw MakeRuleViolation(Rule::kSameAsInput, "output {} has same_as_input = {}, but differs from that input", i,
                                input);
      }
    }
    test_vector.VerifyOutput(id, GetOutput(test_vector, i));
  }
}

void Binding::CheckUnwritten(Block& block) const {
  for (size_t i = input_count_; i < slots_.size(); ++i) {
    const uint64_t offset = slots_[i].offset;
    if (slots_[i].block == &block)
      std::copy_n(block.after.data() + offset, buffers[i].bytes, block.before.data() + offset);
  }
  if (block.before == block.after) return;
  const auto at = static_cast<uint64_t>(std::ranges::mismatch(block.before, block.after).in1 - block.before.begin());
  size_t nearest = std::ranges::find(slots_, &block, &Slot::block) - slots_.begin();
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].block == &block && !slots_[i].is_alias && slots_[i].offset <= at + kDeviceMargin / 2) nearest = i;
  }
  const auto position = static_cast<int64_t>(at - slots_[nearest].offset);
  const bool is_inside = position >= 0 && static_cast<uint64_t>(position) < buffers[nearest].bytes;
  throw MakeRuleViolation(is_inside ? Rule::kReadOnly : Rule::kBounds,
                          "the plugin wrote to byte {} of {}, which has {} bytes", position, GetLabel(nearest),
                          buffers[nearest].bytes);
}

}  // namespace tenon::conform
