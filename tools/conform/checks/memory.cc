// Direct checks of the memory extension. Other checks also use it where the requirements allow.
#include "core/base/copy.h"
#include "tenon/plugin/state.hpp"
#include "tools/conform/checks/check_context.h"
#include "tools/conform/harness/resource_usage.h"

namespace tenon::conform {
namespace {

using Bytes = std::vector<std::byte>;

struct MemoryKind {
  uint32_t number;
  uint64_t alignment;
};

// The ABI exposes a device's memory kinds only through buffer requirements.
std::vector<MemoryKind> ListMemoryKinds(CheckContext& check_context, const GraphSpec& spec) {
  if (!check_context.device().memory) throw MakeDeclinedOutcome("the device has no memory extension");
  const Partition partition(check_context.device(), spec);
  std::map<uint32_t, uint64_t> alignments;
  for (const Requirement& requirement :
       FlattenRequirements(InstanceRunner(partition).Resize(partition.MakeTestVector(kDefaultSize)))) {
    for (const uint32_t kind : requirement.kinds)
      alignments[kind] = std::max({alignments[kind], requirement.alignment, kHostAlignment});
  }
  alignments.erase(TENON_MEMORY_HOST);
  if (alignments.empty()) throw MakeDeclinedOutcome("the plugin requests no device memory");
  std::vector<MemoryKind> kinds;
  kinds.reserve(alignments.size());
  for (const auto& [number, alignment] : alignments) kinds.push_back({number, alignment});
  return kinds;
}

// Device memory with a host copy of its expected contents.
class ShadowedDeviceBuffer {
 public:
  ShadowedDeviceBuffer(const Context& context, uint32_t kind, size_t bytes, Random& random)
      : context_(context), memory_(context, kind, bytes), expected_(bytes), random_(random) {
    Write(0, bytes);
  }

  // The source buffer is unmapped as soon as `upload` returns.
  void Write(size_t offset, size_t count) {
    const std::span<std::byte> part = std::span(expected_).subspan(offset, count);
    for (std::byte& byte : part) byte = static_cast<std::byte>(random_.NextBelow(256));
    const GuardedPages input_spec(count + kHostPadding, "the source of upload");
    CopyAll(part, input_spec.bytes().begin());
    input_spec.SetWritable(false);
    Upload(context_, input_spec.bytes().data(), memory_.GetSlice(offset, count));
  }

  void CopyFrom(const ShadowedDeviceBuffer& source, const TenonRegion& from, const TenonRegion& to, size_t offset) {
    const TenonBuffer from_buffer = source.memory_.GetSlice(offset, source.expected_.size() - offset);
    const TenonBuffer to_buffer = memory_.GetSlice(offset, expected_.size() - offset);
    Call("copy", context_.device.state->copy, context_.handle, &from_buffer, &from, &to_buffer, &to).RequireSuccess();
    plugin::CopyHostRegion(&source.expected_[offset], from, &expected_[offset], to);
  }

  void Read(size_t offset, size_t count, Rule rule = Rule::kMemory) const {
    constexpr std::byte kUntouched{0xA5};
    const GuardedPages target(count + kHostPadding, "the target of download");
    std::ranges::fill(target.bytes(), kUntouched);
    Download(context_, memory_.GetSlice(offset, count), target.bytes().data());
    const Bytes actual(target.bytes().begin(), target.bytes().end());
    Bytes expected(actual.size(), kUntouched);
    std::copy_n(&expected_[offset], count, expected.begin());
    if (actual == expected) return;
    const auto at = static_cast<size_t>(std::ranges::mismatch(actual, expected).in1 - actual.begin());
    throw MakeRuleViolation(rule, "download of {} bytes, at offset {} in {}, {} byte {}", count, offset,
                            expected_.size(),
                            at < count ? "differs from the expected data at" : "wrote past the end, at", at);
  }
  void ReadAll(Rule rule = Rule::kMemory) const { Read(0, expected_.size(), rule); }

 private:
  const Context& context_;
  DeviceMemory memory_;
  Bytes expected_;
  Random& random_;
};

void CheckPartialTransfers(CheckContext& check_context, const GraphSpec& spec) {
  for (const MemoryKind& kind : ListMemoryKinds(check_context, spec)) {
    const Context context(check_context.device());
    ShadowedDeviceBuffer memory(context, kind.number, 3 * kind.alignment + 5000, check_context.random);
    for (const size_t offset : {uint64_t{0}, kind.alignment, 3 * kind.alignment}) {
      for (const size_t count : {1, 3, 64, 65, 4097}) {
        memory.Write(offset, count);
        memory.Read(offset, count);
        memory.ReadAll();
      }
    }
  }
}

// Plugins often split transfers into chunks of a power-of-two size.
void CheckTransferSizes(CheckContext& check_context, const GraphSpec& spec) {
  for (const MemoryKind& kind : ListMemoryKinds(check_context, spec)) {
    const Context context(check_context.device());
    for (const size_t bytes : {1, 7, 4096, 65'537})
      ShadowedDeviceBuffer(context, kind.number, bytes, check_context.random).ReadAll();
    CatchDeclined([&] { ShadowedDeviceBuffer(context, kind.number, (4 << 20) + 5, check_context.random).ReadAll(); });
  }
}

void CheckDisjointAllocations(CheckContext& check_context, const GraphSpec& spec) {
  const std::vector<MemoryKind> kinds = ListMemoryKinds(check_context, spec);
  const Context contexts[] = {Context(check_context.device()), Context(check_context.device())};
  std::array<std::optional<ShadowedDeviceBuffer>, 6> allocations;
  for (size_t iteration = 0; iteration < 30; ++iteration) {
    const uint32_t kind = kinds[iteration % kinds.size()].number;
    allocations[check_context.random.NextBelow(allocations.size())].emplace(
        contexts[check_context.random.NextBelow(2)], kind, 1 + check_context.random.NextBelow(9000),
        check_context.random);
    for (const std::optional<ShadowedDeviceBuffer>& memory : allocations) {
      if (memory) memory->ReadAll();
    }
  }
}

// Each copy reads what the one before it wrote, and an upload then overwrites that, with no wait in between.
void CheckDeviceCopies(CheckContext& check_context, const GraphSpec& spec) {
  const TenonStateExtension* const state = check_context.device().state;
  if (!state || !state->copy) throw MakeDeclinedOutcome("the device has no `copy`");
  for (const MemoryKind& kind : ListMemoryKinds(check_context, spec)) {
    const Context context(check_context.device());
    const size_t bytes = kind.alignment + 6000;
    ShadowedDeviceBuffer first(context, kind.number, bytes, check_context.random);
    ShadowedDeviceBuffer second(context, kind.number, bytes, check_context.random);
    for (const TenonRegion& region :
         {TenonRegion{0, 4096, 1, 4096}, {3, 1, 1, 1}, {4, 4, 50, 100}, {129, 67, 9, 301}}) {
      for (const size_t offset : {uint64_t{0}, kind.alignment}) {
        second.CopyFrom(first, region, plugin::MakeDenseRegion(region, 7), offset);
        first.CopyFrom(second, plugin::MakeDenseRegion(region, 8), region, offset);
        second.Write(offset, 64);
        first.ReadAll(Rule::kDeviceCopy);
        second.ReadAll(Rule::kDeviceCopy);
      }
    }
  }
}

// The allocation may fail or succeed, but its size must not be truncated to 32 bits.
void CheckHugeAllocation(CheckContext& check_context, const GraphSpec& spec) {
  constexpr uint64_t kHighOffset = uint64_t{1} << 32;
  const MemoryKind kind = ListMemoryKinds(check_context, spec)[0];
  check_context.RequireMemoryLimit();
  const Context context(check_context.device());
  const ShadowedDeviceBuffer before(context, kind.number, 1000, check_context.random);
  CatchDeclined([&] {
    const ScopedMemoryLimit memory_limit;
    const DeviceMemory memory(context, kind.number, kHighOffset + 4096);
    alignas(kHostAlignment) std::array<uint64_t, 16> words = {kHighOffset};
    Upload(context, words.data(), memory.GetSlice(0, sizeof(uint64_t)));
    Upload(context, &words[8], memory.GetSlice(kHighOffset, sizeof(uint64_t)));
    Download(context, memory.GetSlice(0, sizeof(uint64_t)), &words[8]);
    if (words[8] != kHighOffset)
      throw MakeRuleViolation(Rule::kMemory, "an upload to offset {} changed offset 0", kHighOffset);
  });
  before.ReadAll();
  if (const auto reason =
          CatchDeclined([&] { ShadowedDeviceBuffer(context, kind.number, 1000, check_context.random).ReadAll(); })) {
    throw MakeRuleViolation(Rule::kMemory, "after an oversized allocation, a small one failed: {}", *reason);
  }
}

}  // namespace

void AddMemoryChecks(Checks& checks) {
  AddBehaviorChecks(checks, "memory", GetCategoryGroups(),
                    {{"parts", Rule::kMemory, CheckPartialTransfers},
                     {"sizes", Rule::kMemory, CheckTransferSizes},
                     {"separate", Rule::kMemory, CheckDisjointAllocations},
                     {"copy", Rule::kDeviceCopy, CheckDeviceCopies},
                     {"exhaustion", Rule::kMemory, CheckHugeAllocation}});
}

}  // namespace tenon::conform
