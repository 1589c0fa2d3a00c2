// Checks with buffers that meet the requirements exactly, and that change between runs in every way that the ABI
// allows.
#include "tools/conform/checks/check_context.h"

namespace tenon::conform {
namespace {

using enum BufferPlacement::Edge;

// At the first size, tensors end on a multiple of 64 bytes, so that the guard page comes straight after the padding.
void CheckBufferBounds(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(check_context.device(), spec);
  InstanceRunner runner(partition);
  for (const BufferPlacement::Edge edge : {kEnd, kStart}) {
    RunSeries(runner, std::array{SymbolValues{4, 4, 4}, SymbolValues{1, 3, 5}}, 1,
              BufferPlacement{.edge = edge, .poison = edge == kEnd ? std::byte{0xFF} : std::byte{0x7F}});
  }
}

void RunRepeatedly(CheckContext& check_context, const GraphSpec& spec, int count,
                   const std::optional<BufferPlacement>& placement) {
  const Partition partition(check_context.device(), spec);
  InstanceRunner runner(partition);
  for (int run = 0; run < count; ++run) runner.RunAt(kDefaultSize, placement);
}

// Seven runs cover every combination of memory kinds in BufferPlacement::MakeVariant.
void CheckMovedBuffers(CheckContext& check_context, const GraphSpec& spec) {
  RunRepeatedly(check_context, spec, 7, std::nullopt);
}
void CheckRewrittenBuffers(CheckContext& check_context, const GraphSpec& spec) {
  RunRepeatedly(check_context, spec, 3, BufferPlacement{.shares_allocation = true, .reuses_buffers = true});
}
void CheckOversizedBuffers(CheckContext& check_context, const GraphSpec& spec) {
  RunRepeatedly(check_context, spec, 1, BufferPlacement{.edge = kExact, .extra_bytes = 192});
}

void CheckAliasedBuffers(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(check_context.device(), spec);
  InstanceRunner runner(partition);
  const Requirements& requirements = runner.Resize(partition.MakeTestVector(kDefaultSize));
  if (std::ranges::none_of(requirements.outputs, [](const Requirement& output) { return output.same_as_input >= 0; })) {
    throw MakeDeclinedOutcome("the plugin does not use same_as_input");
  }
  for (const bool applies_aliases : {false, true, false})
    runner.RunAt(kDefaultSize, BufferPlacement{.applies_aliases = applies_aliases});
}

}  // namespace

void AddBufferChecks(Checks& checks) {
  AddBehaviorChecks(checks, "buffers", GetCaseGroups(),
                    {{"bounds", Rule::kBounds, CheckBufferBounds},
                     {"moved", Rule::kRebinding, CheckMovedBuffers},
                     {"rewritten", Rule::kRebinding, CheckRewrittenBuffers},
                     {"roomy", Rule::kRebinding, CheckOversizedBuffers},
                     {"aliased", Rule::kSameAsInput, CheckAliasedBuffers}});
}

}  // namespace tenon::conform
