#include "lowering/launch_list.h"

#include <algorithm>

namespace tenon::opencl {

using Space = Operand::Space;

LaunchListBuilder::LaunchListBuilder(Graph sized, const Tuning& tuning, const PackedFilters& packed,
                                     bool are_filters_finite)
    : graph_(sized), tuning_(tuning), packed_(packed), are_filters_finite_(are_filters_finite), buffers_(sized) {}

Operand LaunchListBuilder::GetOperand(Tensor tensor) {
  if (!tensor) return {};
  Index::Check(tensor.count());
  return {tensor.is_constant() ? Space::kConstant : Space::kTensor, tensor.id()};
}

void LaunchListBuilder::AliasTensor(Tensor tensor, Tensor original) {
  buffers_.AddAlias(GetOperand(original).index, tensor.id());
}

Operand LaunchListBuilder::AddTemporary(int64_t words) {
  temporary_words_.emplace_back(words);
  return {Space::kTensor, buffers_.AddTemporary()};
}

Operand LaunchListBuilder::GetPackedFilter(const Filter& filter) {
  if (const auto found = packed_.find(filter); found != packed_.end()) return {Space::kPacked, found->second};
  const Packing packing(filter, tuning_);
  const Operand packed = AddTemporary(packing.words);
  Add(kPack, packing.items, packing.parameters, {GetOperand(graph_.tensor(filter.tensor)), packed});
  return packed;
}

int32_t LaunchListBuilder::RegisterError(std::string message) {
  launch_list_.error_messages.push_back(std::move(message));
  return static_cast<int32_t>(launch_list_.error_messages.size());
}

void LaunchListBuilder::Append(Kernel kernel, int64_t items, std::span<const std::byte> parameters,
                               const Operands& operands, double operations) {
  if (items == 0) return;
  // Any operand may be written, so each is declared as an output.
  std::array<int32_t, kMaxOperands> tensors;
  size_t tensor_count = 0;
  for (const Operand operand : operands) {
    if (operand.space == Space::kTensor) tensors[tensor_count++] = operand.index;
  }
  buffers_.AddStep({}, std::span(tensors).first(tensor_count));
  Launch& launch = launch_list_.launches.emplace_back(
      Launch{.kernel = kernel, .items = items, .operands = operands, .operations = operations});
  std::ranges::copy(parameters, launch.parameters.begin());
}

LaunchList LaunchListBuilder::Finish(uint64_t alignment) && {
  buffers_.Finish();
  std::vector<plugin::ArenaBlock> blocks;
  buffers_.FillArenaBlocks(blocks, [&](int32_t tensor) {
    const int64_t temporary = int64_t{tensor} - graph_.tensor_count();
    return kWordBytes * (temporary < 0 ? graph_.tensor(tensor).count() : int64_t{temporary_words_[temporary]});
  });
  launch_list_.scratch_bytes = plugin::PlanArena(blocks, alignment);

  const auto resolve = [&](Operand operand) -> Operand {
    if (operand.space != Space::kTensor) return operand;
    const plugin::AssignedBuffer& buffer = buffers_.buffer(operand.index);
    switch (buffer.kind) {
      using enum plugin::AssignedBuffer::Kind;
      case kInput: return {Space::kInput, buffer.io_index, operand.offset};
      case kOutput: return {Space::kOutput, buffer.io_index, operand.offset};
      case kConstant: return {Space::kConstant, buffer.tensor, operand.offset};
      case kScratch: break;
    }
    const auto block_offset = static_cast<int64_t>(blocks[buffers_.buffer_index(operand.index)].offset);
    return {Space::kScratch, 0, operand.offset + block_offset / kWordBytes};
  };
  for (Launch& launch : launch_list_.launches)
    std::ranges::transform(launch.operands, launch.operands.begin(), resolve);
  for (const int32_t output : buffers_.copied_outputs()) {
    const Tensor tensor = graph_.tensor(graph_.outputs()[output]);
    if (tensor.count() > 0)
      launch_list_.aliased_outputs.push_back({resolve(GetOperand(tensor)), output, tensor.count()});
  }
  for (const int32_t input : graph_.inputs()) launch_list_.reads_input.push_back(buffers_.buffer(input).last_step >= 0);
  launch_list_.output_count = graph_.outputs().size();
  return std::move(launch_list_);
}

}  // namespace tenon::opencl
