// Device memory, fences, the compile cache, costs and shape rules.
#include "tenon/plugin/extensions.hpp"

#include <cmath>
#include <cstring>
#include <utility>

#include "objects.h"
#include "switches.h"

struct TenonFence {
  fault_injection::Context& context;
  TenonCode code = TENON_OK;
  TenonMessage message = {};
};

namespace fault_injection {
namespace {

using tenon::plugin::Guard;

// ---- Memory. A handle differs from the address, so confusing the two causes a failure. ----

struct Allocation {
  std::byte* bytes;
};

TenonCode Allocate(TenonContext* /*context*/, uint32_t /*kind*/, uint64_t bytes, void** memory, TenonMessage* error) {
  return Guard(error, [&] {
    static std::array<std::byte, 1 << 16> only_block;
    const uint64_t size = IsEnabled("32-bit-addresses") ? static_cast<uint32_t>(bytes) : bytes;
    *memory = new Allocation{IsEnabled("allocations-overlap") ? only_block.data()
                                                              : static_cast<std::byte*>(operator new(size + 4))};
  });
}

void Release(TenonContext* /*context*/, uint32_t /*kind*/, void* memory) {
  const std::unique_ptr<Allocation> allocation(static_cast<Allocation*>(memory));
  if (!IsEnabled("allocations-overlap") && !IsEnabled("never-releases")) operator delete(allocation->bytes);
}

TenonCode Upload(TenonContext* handle, const void* from, const TenonBuffer* to, TenonMessage* /*error*/) {
  auto& context = static_cast<Context&>(*handle);
  if (!IsEnabled("upload-skips-queue")) context.Finish();
  const uint64_t count = IsEnabled("drops-last-chunk") && to->bytes > 1 << 20 ? to->bytes >> 20 << 20 : to->bytes;
  const auto copy = [=, target = GetAddress(*to) - (IsEnabled("upload-ignores-offset") ? to->offset : 0)] {
    std::memcpy(target, from, count);
  };
  if (IsEnabled("uploads-later")) {
    context.queue.push_back({nullptr, copy});
  } else {
    copy();
  }
  return TENON_OK;
}

TenonCode Download(TenonContext* context, const TenonBuffer* from, void* to, TenonMessage* /*error*/) {
  if (!IsEnabled("download-skips-queue")) static_cast<Context*>(context)->Finish();
  std::memcpy(to, GetAddress(*from), IsEnabled("downloads-whole-words") ? (from->bytes + 3) / 4 * 4 : from->bytes);
  return TENON_OK;
}

// ---- Fences ----

TenonCode Submit(TenonInstance* handle, const TenonIo* io, TenonFence** fence_out, TenonMessage* error) {
  auto* instance = static_cast<Instance*>(handle);
  if (const TenonCode code = Guard(error, [&] { instance->SaveRegions(*io); }); code != TENON_OK) return code;
  auto* fence = *fence_out = new TenonFence{instance->context};
  const auto run = [=, buffers = instance->CopyBuffers(*io)] {
    const auto execute = [&] { instance->Execute(IsEnabled("keeps-io") ? instance->CopyBuffers(*io) : buffers); };
    fence->code = Guard(&fence->message, execute);
  };
  if (IsEnabled("holds-one-submission")) instance->context.queue.clear();
  instance->context.queue.insert(
      IsEnabled("runs-newest-first") ? instance->context.queue.begin() : instance->context.queue.end(), {fence, run});
  return TENON_OK;
}

TenonCode Wait(TenonFence* fence, TenonMessage* error) {
  if (IsEnabled("signals-early")) return TENON_OK;
  fence->context.Finish(fence);
  *error = fence->message;
  const TenonCode code = IsEnabled("wait-hides-failures") ? TENON_OK : fence->code;
  if (!IsEnabled("leaks-fences")) delete fence;
  return code;
}

// ---- The cache ----

// The header of a saved program. Only injected faults read it.
struct SavedHeader {
  const void* constant;
  const char* library_text;
};
constexpr char kLibraryText[] = "fault_injection";

TenonCode Save(TenonProgram* handle, TenonWriter* writer, TenonMessage* /*error*/) {
  const auto& program = static_cast<const Program&>(*handle);
  const Tensor weights = program.partition.node(0).input(1);
  const SavedHeader header = {weights ? weights.data<void>() : nullptr, kLibraryText};
  writer->append(writer, &header, sizeof header);
  for (const std::vector<float>& floats : program.weights)
    writer->append(writer, floats.data(), floats.size() * sizeof(float));
  return TENON_OK;
}

TenonCode LoadSaved(TenonDevice* device, const TenonGraph* raw, const void* bytes, size_t /*count*/,
                    TenonProgram** program, TenonMessage* error) {
  return Guard(error, [&] {
    LeakIf("leaks-loads");
    const auto* header = static_cast<const SavedHeader*>(bytes);
    if (IsEnabled("saves-constant-address")) static_cast<void>(*static_cast<const volatile char*>(header->constant));
    if (IsEnabled("saves-library-address") && header->library_text != kLibraryText) std::abort();
    const Graph partition(*raw);
    Weights weights(partition.tensor_count());
    const auto* next = reinterpret_cast<const float*>(header + 1);
    for (int32_t id = 0; id < std::ssize(weights); ++id) {
      if (!partition.tensor(id).is_constant()) continue;
      weights[id].assign(next, next + partition.tensor(id).count());
      next += weights[id].size();
      if (IsEnabled("loses-saved-weight")) weights[id].back() = 0;
    }
    *program = new Program(partition, std::move(weights), static_cast<Device*>(device)->threads);
  });
}

TenonCode Infer(TenonDevice* /*device*/, const TenonGraph* single, TenonShape* outputs, TenonMessage* /*error*/) {
  const Tensor input = Graph(*single).node(0).input(0);
  std::ranges::copy(input.dims(), outputs->dims);
  if (!IsEnabled("infers-no-rank")) outputs->rank = input.rank();
  return TENON_OK;
}

}  // namespace

void Context::Finish(const void* fence) {
  const auto is_queued = [&] { return fence ? std::ranges::contains(queue, fence, &Work::fence) : !queue.empty(); };
  for (; is_queued(); queue.pop_front()) queue.front().run();
}

std::byte* GetAddress(const TenonBuffer& buffer) {
  if (buffer.kind == TENON_MEMORY_HOST) return static_cast<std::byte*>(buffer.memory);
  return static_cast<Allocation*>(buffer.memory)->bytes +
         (IsEnabled("32-bit-addresses") ? static_cast<uint32_t>(buffer.offset) : buffer.offset);
}

const void* GetExtension(std::string_view name) {
  static constexpr const char* kNames[] = {"CustomIdentity"};
  static const TenonMemoryExtension kMemory = {sizeof kMemory, Allocate, Release, Upload, Download};
  static const TenonFenceExtension kFences = {sizeof kFences, Submit, IsEnabled("lacks-wait") ? nullptr : Wait};
  static const TenonCacheExtension kCache = {sizeof kCache, Save, LoadSaved};
  static const TenonCostExtension kCost = {sizeof kCost, IsEnabled("costs-nan") ? NAN : 1e9, 1e9};
  static const TenonOperatorExtension kOperators = {sizeof kOperators, kNames, std::size(kNames), Infer};
  static const TenonStateExtension kState = {sizeof kState, tenon::plugin::kStateExtension<Instance>.get_updated_input,
                                             IsEnabled("lacks-copy") ? nullptr : CopyOnDevice};
  if (name == TENON_EXTENSION_MEMORY || (IsEnabled("ignores-revisions") && name.starts_with("tenon.memory")))
    return &kMemory;
  if (name == TENON_EXTENSION_FENCES && IsEnabled("fences")) return &kFences;
  if (name == TENON_EXTENSION_STATE && IsEnabled("state")) return &kState;
  if (name == TENON_EXTENSION_CACHE) return &kCache;
  if (name == TENON_EXTENSION_COST) return &kCost;
  return name == TENON_EXTENSION_OPERATORS ? &kOperators : nullptr;
}

}  // namespace fault_injection
