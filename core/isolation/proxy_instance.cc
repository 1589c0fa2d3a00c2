#include "core/isolation/proxy_instance.h"

#include <atomic>
#include <bit>

#include "core/base/errors.h"
#include "core/base/memory.h"
#include "core/isolation/graph_message.h"

namespace tenon::isolation {

using plugin::Guard;

// ---- Contexts ----

const TenonMemoryExtension ProxyContext::kMemory = {
    sizeof(TenonMemoryExtension),
    [](TenonContext* context, uint32_t kind, uint64_t bytes, void** memory, TenonMessage* error) {
      return Guard(error, [&] { *memory = static_cast<ProxyContext*>(context)->Allocate(kind, bytes); });
    },
    [](TenonContext* context, uint32_t kind, void* memory) {
      static_cast<ProxyContext*>(context)->Release(kind, memory);
    },
    [](TenonContext* context, const void* from, const TenonBuffer* to, TenonMessage* error) {
      return Guard(error, [&] { static_cast<ProxyContext*>(context)->Upload(from, *to); });
    },
    [](TenonContext* context, const TenonBuffer* from, void* to, TenonMessage* error) {
      return Guard(error, [&] { static_cast<ProxyContext*>(context)->Download(*from, to); });
    }};

ProxyContext::ProxyContext(Connection& child)
    : child_(child), handle_(child.CallWith(wire::CreateCreateContext).handle) {}

ProxyContext::~ProxyContext() { child_.CallIgnoringErrors(wire::CreateDestroy, wire::Object::Context, handle_); }

void* ProxyContext::Allocate(uint32_t kind, uint64_t bytes) {
  return *allocations_.insert(FromHandle(child_.CallWith(wire::CreateAllocate, handle_, kind, bytes).handle));
}

void ProxyContext::Release(uint32_t kind, void* memory) {
  allocations_.extract(memory);
  child_.CallIgnoringErrors(wire::CreateRelease, handle_, kind, ToHandle(memory));
}

void ProxyContext::Upload(const void* from, const TenonBuffer& to) {
  FetchPendingResults();
  SharedBlock::Reserve(staging_, child_, to.bytes);
  std::copy_n(static_cast<const std::byte*>(from), to.bytes, staging_->data());
  Transfer(to, /*upload=*/true);
}

void ProxyContext::Download(const TenonBuffer& from, void* to) {
  SharedBlock::Reserve(staging_, child_, from.bytes);
  Transfer(from, /*upload=*/false);
  std::copy_n(staging_->data(), from.bytes, static_cast<std::byte*>(to));
}

void ProxyContext::Transfer(const TenonBuffer& buffer, bool upload) {
  const wire::Buffer on_device = ToWireDeviceBuffer(buffer);
  child_.CallWith(wire::CreateTransfer, handle_, staging_->address_in_child(), &on_device, upload);
}

wire::Buffer ProxyContext::ToWireDeviceBuffer(const TenonBuffer& buffer) const {
  if (buffer.bytes == 0 || allocations_.contains(buffer.memory)) return ToWire(buffer);
  throw plugin::Failure(TENON_INVALID_INPUT,
                        "a buffer is device memory of the app's own, which an isolated plugin cannot reach. Bind host "
                        "memory, or unset `isolate`.");
}

void ProxyContext::FetchPendingResults() {
  if (pending_) pending_->WaitForPendingRun();
}

// ---- Instances ----

// An instance has at most one run in flight, so it serves as that run's fence.
const TenonFenceExtension ProxyInstance::kFences = {
    sizeof(TenonFenceExtension),
    [](TenonInstance* raw, const TenonIo* io, TenonFence** fence, TenonMessage* error) {
      auto* instance = static_cast<ProxyInstance*>(raw);
      *fence = reinterpret_cast<TenonFence*>(instance);
      return Guard(error, [&] { instance->Submit(*io); });
    },
    [](TenonFence* fence, TenonMessage* error) {
      auto* instance = reinterpret_cast<ProxyInstance*>(fence);
      instance->WaitForPendingRun();
      *error = instance->error_message_;
      return instance->result_code_;
    }};

ProxyInstance::ProxyInstance(ProxyContext& context, uint64_t program, const GraphConstants& constants)
    : context_(context),
      child_(context.child_),
      constants_(constants),
      handle_(child_.CallWith(wire::CreateCreateInstance, program, context.handle_).handle) {}

ProxyInstance::~ProxyInstance() { child_.CallIgnoringErrors(wire::CreateDestroy, wire::Object::Instance, handle_); }

void ProxyInstance::Resize(plugin::Graph sized, TenonRequirements& requirements) {
  input_count_ = sized.inputs().size();
  std::vector<TenonRequirement*> destinations(requirements.inputs, requirements.inputs + input_count_);
  destinations.insert(destinations.end(), requirements.outputs, requirements.outputs + sized.outputs().size());
  destinations.push_back(requirements.scratch);
  std::vector<wire::Requirement> offered(destinations.size());
  std::ranges::transform(destinations, offered.begin(), [](const TenonRequirement* each) { return ToWire(*each); });

  Builder builder;
  const auto graph = WriteGraph(builder, sized.raw(), constants_);
  requirements_ = child_.Call(builder, CreateResizeDirect(builder, handle_, graph, &offered)).requirements;
  if (requirements_.size() != destinations.size()) {
    child_.FailWithProtocolError(
        fmt::format("expected {} buffer requirements, but received {}", destinations.size(), requirements_.size()));
  }

  // The host rejects values beyond these bounds. Clamping also keeps the sums in StageBuffers from overflowing.
  constexpr uint64_t kMaxPadding = uint64_t{1} << 40;
  alignment_ = kHostAlignment;
  padding_ = kHostPadding;
  for (size_t i = 0; i < destinations.size(); ++i) {
    *destinations[i] = requirements_[i];
    alignment_ = std::bit_ceil(std::clamp<uint64_t>(requirements_[i].alignment, alignment_, kBlockAlignment));
    padding_ = std::clamp(requirements_[i].padding, padding_, kMaxPadding);
  }
}

void ProxyInstance::Run(const TenonIo& io) {
  Start(io, /*submit=*/false);
  CopyResults();
}

uint64_t ProxyInstance::Start(const TenonIo& io, bool submit) {
  context_.FetchPendingResults();
  const std::vector<wire::Buffer> buffers = StageBuffers(io);
  const bool is_on_host = io.scratch->kind == TENON_MEMORY_HOST;
  const wire::Buffer scratch =
      is_on_host ? wire::Buffer(0, 0, io.scratch->bytes, TENON_MEMORY_HOST) : context_.ToWireDeviceBuffer(*io.scratch);
  Builder builder;
  const auto inputs = builder.CreateVectorOfStructs(buffers.data(), input_count_);
  const auto outputs = builder.CreateVectorOfStructs(buffers.data() + input_count_, buffers.size() - input_count_);
  const std::atomic_ref cancel_flag(*reinterpret_cast<int32_t*>(staging_->data()));
  const auto forward_cancellation = [&] {
    const bool can_cancel = io.struct_size > offsetof(TenonIo, is_cancelled) && io.is_cancelled;
    cancel_flag.store(can_cancel ? io.is_cancelled(&io) : 0);
  };
  forward_cancellation();
  const auto run = CreateRun(builder, handle_, inputs, outputs, &scratch, alignment_, padding_, submit,
                             staging_->address_in_child());
  return child_.Call(builder, run, {.on_wait = forward_cancellation}).handle;
}

// Assigns each host buffer an offset in shared memory, and copies the inputs there. Returns the inputs, then the
// outputs.
std::vector<wire::Buffer> ProxyInstance::StageBuffers(const TenonIo& io) {
  const auto buffer_at = [&](size_t i) -> const TenonBuffer& {
    return i < input_count_ ? *io.inputs[i] : *io.outputs[i - input_count_];
  };
  std::vector<size_t> offsets(requirements_.size() - 1);
  size_t total = alignment_;  // The cancel flag is at offset 0.
  results_.clear();
  for (size_t i = 0; i < offsets.size(); ++i) {
    const TenonBuffer& buffer = buffer_at(i);
    if (buffer.kind != TENON_MEMORY_HOST) continue;
    const auto source = static_cast<size_t>(requirements_[i].same_as_input);
    if (i >= input_count_ && source < input_count_ && buffer_at(source).kind == TENON_MEMORY_HOST &&
        buffer_at(source).memory == buffer.memory && buffer_at(source).bytes >= buffer.bytes) {
      offsets[i] = offsets[source];
      continue;
    }
    offsets[i] = std::exchange(total, AlignUp(total + buffer.bytes + padding_, alignment_));
    if (i < input_count_) continue;
    results_.push_back(
        {static_cast<std::byte*>(buffer.memory), offsets[i], std::min(buffer.bytes, requirements_[i].bytes)});
  }
  SharedBlock::Reserve(staging_, child_, total);

  std::vector<wire::Buffer> buffers(offsets.size());
  for (size_t i = 0; i < offsets.size(); ++i) {
    const TenonBuffer& buffer = buffer_at(i);
    if (buffer.kind != TENON_MEMORY_HOST) {
      buffers[i] = context_.ToWireDeviceBuffer(buffer);
      continue;
    }
    buffers[i] = {staging_->address_in_child() + offsets[i], 0, buffer.bytes, TENON_MEMORY_HOST};
    if (i < input_count_)
      std::copy_n(static_cast<const std::byte*>(buffer.memory), buffer.bytes, staging_->data() + offsets[i]);
  }
  return buffers;
}

void ProxyInstance::CopyResults() const {
  for (const Copy& result : results_) std::copy_n(staging_->data() + result.offset, result.bytes, result.in_app);
}

void ProxyInstance::Submit(const TenonIo& io) {
  fence_ = Start(io, /*submit=*/true);
  if (!results_.empty()) context_.pending_ = this;
}

void ProxyInstance::WaitForPendingRun() {
  if (!fence_) return;
  if (context_.pending_ == this) context_.pending_ = nullptr;
  result_code_ = Guard(&error_message_, [&] {
    child_.CallWith(wire::CreateWait, *std::exchange(fence_, std::nullopt));
    CopyResults();
  });
}

}  // namespace tenon::isolation
