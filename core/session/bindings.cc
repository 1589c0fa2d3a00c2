#include "core/session/bindings.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "core/base/memory_budget.h"
#include "core/base/text.h"
#include "core/ops/op_def.h"
#include "core/session/parallel_copy.h"

namespace tenon {
namespace {

bool CanUseInPlace(const Buffer& buffer) {
  return buffer.memory_kind != TENON_MEMORY_HOST ||
         (reinterpret_cast<uintptr_t>(buffer.data) % kHostAlignment == 0 && buffer.padding >= kHostPadding);
}

// A device buffer's `data` is a handle, so it overlaps only a buffer with the same handle.
AddressRange GetAddressRange(const Buffer& buffer) {
  return {buffer.data, buffer.memory_kind == TENON_MEMORY_HOST ? buffer.bytes : 1, buffer.memory_kind};
}

bool Overlaps(const Buffer& a, const Buffer& b) {
  if (!a.data || !b.data || a.memory_kind != b.memory_kind) return false;
  if (a.memory_kind != TENON_MEMORY_HOST) return a.data == b.data && a.accelerator == b.accelerator;
  const auto start = [](const Buffer& buffer) { return reinterpret_cast<uintptr_t>(buffer.data); };
  return start(a) < start(b) + b.bytes && start(b) < start(a) + a.bytes;
}

// Core reads shape operands, and writes control nodes' outputs, itself.
bool MustBeOnHost(const GraphRunner& runner, TensorId id) {
  for (int stage = 0; stage < runner.sizes().stage_count(); ++stage) {
    if (std::ranges::contains(runner.sizes().data_read_by(stage), id)) return true;
  }
  return std::ranges::any_of(runner.graph().nodes, [&](const Node& node) {
    return node.def->effects == Effects::kControl && std::ranges::contains(node.outputs, id);
  });
}

}  // namespace

Bindings::Bindings(const PreparedGraph& prepared_graph, ExecutionContext& context, GraphRunner& runner)
    : prepared_graph_(prepared_graph), execution_(context), placer_(context.placer), runner_(runner) {
  const Graph& graph = runner.graph();
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    inputs_.push_back({{&prepared_graph.inputs[i], graph.inputs[i], &runner.persistent_tensor(graph.inputs[i])},
                       &context.memory_usage.AddTracker()});
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    outputs_.push_back({{&prepared_graph.outputs[i], graph.outputs[i], &runner.persistent_tensor(graph.outputs[i])}});
    outputs_.back().persistent_tensor->required_state = nullptr;
  }
}

Status Bindings::BindInput(int input, Buffer buffer, std::optional<size_t> required_bytes) {
  InputBinding& binding = inputs_[input];
  TENON_TRY(Bind(binding, std::move(buffer), required_bytes));
  if (!binding.is_exposed) {
    binding.persistent_tensor->block = {};
    binding.zeroed_bytes = 0;
  }
  return {};
}

Status Bindings::BindOutput(int output, Buffer buffer, std::optional<size_t> required_bytes) {
  OutputBinding& binding = outputs_[output];
  TENON_TRY(Bind(binding, std::move(buffer), required_bytes));
  // The results that the app has taken are now its own to free.
  if (std::exchange(binding.is_taken, false)) {
    binding.persistent_tensor->block = {};
    binding.is_exposed = false;
  }
  binding.pool = {};
  return {};
}

Status Bindings::Bind(Binding& binding, Buffer buffer, std::optional<size_t> required_bytes) {
  if (!buffer.data) buffer = {};
  if (buffer.data && buffer.bytes < required_bytes.value_or(0))
    return MakeBufferTooSmallError(binding.port->name, buffer.bytes, *required_bytes);
  TENON_ASSIGN(const MemorySpace space, GetMemorySpace(binding, buffer));
  if (space != binding.space || (!space.is_host() && buffer.padding != binding.buffer.padding)) {
    runner_.InvalidateMemoryPlans();
  }
  are_overlaps_stale_ |=
      buffer.data != binding.buffer.data || buffer.bytes != binding.buffer.bytes || space != binding.space;
  binding.is_shared = false;
  binding.space = space;
  binding.buffer = std::move(buffer);
  binding.UpdateExternalBuffer(/*is_safe=*/true);
  return {};
}

void Bindings::Binding::UpdateExternalBuffer(bool is_safe) const {
  persistent_tensor->state = nullptr;
  persistent_tensor->external_buffer.reset();
  if (is_safe && buffer.data && CanUseInPlace(buffer))
    persistent_tensor->external_buffer = {buffer.data, buffer.bytes, buffer.padding, space};
}

Result<MemorySpace> Bindings::GetMemorySpace(const Binding& binding, const Buffer& buffer) const {
  if (buffer.memory_kind == TENON_MEMORY_HOST) return MemorySpace();
  if (binding.space.is_host() && MustBeOnHost(runner_, binding.tensor)) {
    return MakeUnsupportedError("{} must be in host memory, because shapes or control flow depend on it",
                                QuoteText(binding.port->name));
  }
  for (int accelerator = 0; accelerator < std::ssize(placer_.candidates()); ++accelerator) {
    if (placer_.GetAcceleratorName(accelerator) == buffer.accelerator)
      return MemorySpace::FromKind(accelerator, buffer.memory_kind);
  }
  return MakeInvalidInputError("the buffer for {} belongs to {}, which is not one of the model's accelerators",
                               QuoteText(binding.port->name), QuoteText(buffer.accelerator));
}

Result<TensorData> Bindings::Input(int input, bool is_for_app) {
  InputBinding& binding = inputs_[input];
  binding.is_exposed |= is_for_app;
  if (binding.is_shared && binding.buffer.bytes == runner_.sizes().bytes(binding.tensor)) {
    // The caller may write to the input, so it needs memory of its own.
    HostBuffer& block = binding.persistent_tensor->block;
    TENON_TRY(ReserveAndCharge(block, binding.buffer.bytes));
    const Buffer shared = StopSharing(binding);
    CopyInParallel(*execution_.threads, {static_cast<const std::byte*>(shared.data), shared.bytes}, block.data());
    binding.zeroed_bytes = shared.bytes;
  }
  TENON_TRY(PrepareInput(binding));
  return GetTensorData(binding);
}

bool Bindings::TryShareInput(int input, std::span<const std::byte> bytes, std::shared_ptr<void> owner) {
  constexpr size_t kMinSharedBytes = 64 << 10;  // A smaller copy takes a few microseconds.
  InputBinding& binding = inputs_[input];
  const HostBuffer& block = binding.persistent_tensor->block;
  const bool is_host_buffer = std::get_deleter<BufferDeleter>(owner) != nullptr;
  const Buffer shared = {.data = const_cast<std::byte*>(bytes.data()),
                         .bytes = bytes.size(),
                         .padding = kHostPadding,
                         .owner = std::move(owner)};
  if (!is_host_buffer || bytes.size() < kMinSharedBytes || !CanUseInPlace(shared)) return false;
  if ((binding.buffer.data && !binding.is_shared) || IsHeldByApp(block)) return false;
  binding.is_exposed = false;
  binding.is_shared = BindInput(input, shared, std::nullopt).ok();
  return binding.is_shared;
}

Buffer Bindings::StopSharing(InputBinding& input) {
  if (!std::exchange(input.is_shared, false)) return {};
  Buffer shared = std::exchange(input.buffer, {});
  input.UpdateExternalBuffer(/*is_safe=*/false);
  are_overlaps_stale_ = true;
  return shared;
}

void Bindings::FindOverlaps() {
  input_ranges_.Assign(inputs_, [](const Binding& input) { return GetAddressRange(input.buffer); });
  for (OutputBinding& output : outputs_) {
    const auto overlaps = [&](const Binding& other) { return Overlaps(output.buffer, other.buffer); };
    const bool may_overlap = input_ranges_.Overlaps(GetAddressRange(output.buffer));
    const auto input = may_overlap ? std::ranges::find_if(inputs_, overlaps) : inputs_.end();
    output.overlaps_input = input != inputs_.end();
    output.state_input = nullptr;
    if (!output.overlaps_input) continue;
    if (!output.state) output.state = std::make_unique<StateBuffer>();
    if (input->buffer.data != output.buffer.data || input->space != output.space) continue;
    const Buffer& larger = input->buffer.bytes > output.buffer.bytes ? input->buffer : output.buffer;
    const auto overlaps_state = [&](const Binding& other) { return Overlaps(larger, other.buffer); };
    if (std::ranges::count_if(inputs_, overlaps_state) + std::ranges::count_if(outputs_, overlaps_state) == 2)
      output.state_input = &*input;
  }
  are_overlaps_stale_ = false;
}

Status Bindings::PrepareInput(InputBinding& input) {
  const size_t bytes = runner_.sizes().bytes(input.tensor);
  input.usage_tracker->Record(bytes);
  if (input.is_shared && input.buffer.bytes != bytes) StopSharing(input);
  HostBuffer& block = input.persistent_tensor->block;
  if (std::exchange(input.should_shrink, false)) {
    ShrinkInPlace(block, bytes);
    ShrinkInPlace(input.staging, input.buffer.data ? bytes : 0);
  }
  if (input.buffer.data) {
    return input.buffer.bytes < bytes ? MakeBufferTooSmallError(input.port->name, input.buffer.bytes, bytes) : Status();
  }
  if (block.capacity() < bytes) input.zeroed_bytes = 0;
  TENON_TRY(ReserveAndCharge(block, bytes));
  if (input.zeroed_bytes < bytes) {
    std::fill(block.data() + input.zeroed_bytes, block.data() + bytes, std::byte{});
    const SharedBytes& initial_data = runner_.graph().tensors[input.tensor].initial_data;
    if (input.zeroed_bytes == 0 && initial_data.size() == bytes) std::ranges::copy(initial_data.span(), block.data());
    input.zeroed_bytes = bytes;
  }
  return {};
}

Status Bindings::PrepareOutput(OutputBinding& output, bool is_sized) {
  const size_t bytes = is_sized ? runner_.sizes().bytes(output.tensor) : 0;
  if (output.buffer.data && output.buffer.bytes < bytes)
    return MakeBufferTooSmallError(output.port->name, output.buffer.bytes, bytes);
  if (HostBuffer& block = output.persistent_tensor->block;
      std::exchange(output.is_taken, false) && IsHeldByApp(block)) {
    output.pool.Add(std::exchange(block, output.pool.Acquire(is_sized ? bytes : block.capacity())));
    output.is_exposed = false;
  }
  // An output that overlaps an input is written elsewhere, unless it is an update in place, and copied by AfterRun.
  const bool is_staged_on_device = output.overlaps_input && !output.space.is_host();
  output.UpdateExternalBuffer(!output.overlaps_input || is_staged_on_device);
  output.persistent_tensor->required_state = nullptr;
  if (!is_staged_on_device) output.persistent_tensor->device_staging.reset();
  return {};
}

Status Bindings::PrepareState(OutputBinding& output) {
  PersistentTensor& tensor = *output.persistent_tensor;
  Context* context = nullptr;
  if (!output.space.is_host()) {
    if (execution_.is_device_lost[output.space.accelerator]) return MakeStateLostError(output, "the device was lost");
    TENON_ASSIGN(context, execution_.GetOrCreateContext(output.space.accelerator));
    if (!tensor.device_staging || &tensor.device_staging->context() != context ||
        tensor.device_staging->buffer().kind != output.space.kind) {
      tensor.device_staging.emplace(context->shared_from_this(), output.space.kind);
    }
  }
  const Buffer& buffer = output.buffer;
  const InputBinding* const input = output.state_input;
  const size_t input_bytes = input ? runner_.sizes().bytes(input->tensor) : buffer.bytes;
  output.state->Attach({buffer.data, buffer.bytes, buffer.padding, output.space}, context, input_bytes);
  // The input may have been staged, or be too large for the output's buffer.
  if (input && input->persistent_tensor->memory() == buffer.data && CanUseInPlace(buffer) &&
      input_bytes <= buffer.bytes)
    tensor.required_state = input->persistent_tensor->state = output.state.get();
  return {};
}

Error Bindings::MakeStateLostError(const OutputBinding& output, std::string_view cause) const {
  return MakeError(ErrorCode::kDeviceLost,
                   "the state {} is lost, because its only copy was in the memory of {}: {}. Bind another buffer, and "
                   "compute the state again.",
                   QuoteText(output.port->name), QuoteText(output.buffer.accelerator), cause);
}

// An app may bind the session's own memory as an input, such as the last output, which this run is about to write.
Status Bindings::StageInput(InputBinding& input) {
  input.UpdateExternalBuffer(!output_block_ranges_.Overlaps(GetAddressRange(input.buffer)));
  if (!input.buffer.data || input.persistent_tensor->external_buffer) return {};
  const size_t bytes = runner_.sizes().bytes(input.tensor);
  TENON_TRY(ReserveAndCharge(input.staging, bytes));
  std::memcpy(input.staging.data(), input.buffer.data, bytes);
  input.persistent_tensor->Borrow(input.staging.data());
  return {};
}

Status Bindings::BeforeRun(bool is_retry) {
  if (are_overlaps_stale_) FindOverlaps();
  for (auto [output, is_sized] : std::views::zip(outputs_, prepared_graph_.is_sized_at_resize))
    TENON_TRY(PrepareOutput(output, is_sized));
  output_block_ranges_.Assign(outputs_, [](const Binding& output) {
    const HostBuffer& block = output.persistent_tensor->block;
    return AddressRange(block.data(), block.capacity(), TENON_MEMORY_HOST);
  });
  for (InputBinding& input : inputs_) {
    TENON_TRY(PrepareInput(input));
    if (!is_retry) {
      TENON_TRY(StageInput(input));
    } else if (input.persistent_tensor->external_buffer &&
               input.persistent_tensor->external_buffer->memory == input.staging.data()) {
      TENON_TRY(ReserveAndCharge(input.staging, runner_.sizes().bytes(input.tensor)));
    }
  }
  // Last, because an input may be staged from an output's block.
  for (auto [output, is_sized] : std::views::zip(outputs_, prepared_graph_.is_sized_at_resize)) {
    if (output.overlaps_input) TENON_TRY(PrepareState(output));
    if (!std::exchange(output.should_shrink, false)) continue;
    if (!output.is_exposed) output.persistent_tensor->block = {};
    ShrinkInPlace(output.persistent_tensor->block, is_sized ? runner_.sizes().bytes(output.tensor) : 0);
  }
  return {};
}

void Bindings::ReleaseMemory() {
  for (InputBinding& input : inputs_) {
    input.should_shrink = true;
    MemoryBudget::StopTracking(input.persistent_tensor->block.owner());
    MemoryBudget::StopTracking(input.staging.owner());
  }
  for (OutputBinding& output : outputs_) {
    output.should_shrink = true;
    output.pool = {};
    output.persistent_tensor->device_staging.reset();
    if (output.state) output.state->ReleaseMemory();
    MemoryBudget::StopTracking(output.persistent_tensor->block.owner());
  }
}

Status Bindings::RollBack(const Error& cause) {
  Status status;
  for (const OutputBinding& output : outputs_) {
    if (!output.overlaps_input) continue;
    Status restored = output.state->RollBack();
    if (output.space.is_host() || !status.ok()) continue;
    // Without a fallback nothing has recorded which device was lost, so a transfer finds out.
    if (const PersistentTensor& tensor = *output.persistent_tensor;
        restored.ok() && cause.code == ErrorCode::kDeviceLost)
      restored = WaitForCopies(tensor.device_staging->context(), tensor.external_buffer->ToAbiBuffer());
    if (execution_.is_device_lost[output.space.accelerator]) {
      status = MakeStateLostError(output, cause.message);
    } else if (!restored.ok()) {
      status = MakeStateLostError(output, fmt::format("{}; then {}", cause.message, restored.error().message));
    }
  }
  return status;
}

// Everything that can fail precedes the copies on the host, which are not undone.
Status Bindings::AfterRun() {
  const auto is_staged = [](const OutputBinding& output) {
    return output.buffer.data && output.persistent_tensor->memory() != output.buffer.data;
  };
  for (const OutputBinding& output : outputs_ | std::views::filter(is_staged)) {
    const size_t bytes = runner_.sizes().bytes(output.tensor);
    if (output.buffer.bytes < bytes) return MakeBufferTooSmallError(output.port->name, output.buffer.bytes, bytes);
    // The input may have been updated in place for another result than this output.
    if (output.overlaps_input) TENON_TRY(output.state->RollBack());
    if (!output.space.is_host() && bytes > 0) TENON_TRY(CommitOnDevice(output));
  }
  for (const OutputBinding& output : outputs_) {
    PersistentTensor& tensor = *output.persistent_tensor;
    if (output.overlaps_input) output.state->Commit();
    if (output.space.is_host() && is_staged(output)) {
      CopyInParallel(*execution_.threads, {tensor.block.data(), runner_.sizes().bytes(output.tensor)},
                     static_cast<std::byte*>(output.buffer.data));
    } else if (output.overlaps_input && !output.is_exposed && tensor.block.data()) {
      tensor.block = {};  // From an earlier run that was not in place.
    }
  }
  return {};
}

Status Bindings::CommitOnDevice(const OutputBinding& output) {
  const PersistentTensor& tensor = *output.persistent_tensor;
  const TenonRegion region = MakePrefixRegion(runner_.sizes().bytes(output.tensor));
  const TenonBuffer target = tensor.external_buffer->ToAbiBuffer();
  Context& context = tensor.device_staging->context();
  TENON_TRY(output.state->SaveRegion(region));
  TENON_TRY(context.Copy(tensor.device_staging->buffer(), region, target, region));
  return WaitForCopies(context, target);
}

// A view follows later runs and a taken output does not, so the two never share a block.
Result<TensorData> Bindings::Output(int output) {
  OutputBinding& binding = outputs_[output];
  if (HostBuffer& block = binding.persistent_tensor->block; binding.is_taken && IsHeldByApp(block)) {
    TENON_ASSIGN(HostBuffer copy, CopyToPooledBlock(binding, {block.data(), runner_.sizes().bytes(binding.tensor)}));
    binding.pool.Add(std::exchange(block, std::move(copy)));
  }
  binding.is_taken = false;
  binding.is_exposed = true;
  return GetTensorData(binding);
}

Result<TensorData> Bindings::TakeOutput(int output) {
  OutputBinding& binding = outputs_[output];
  if (binding.buffer.data) return GetTensorData(binding);
  const HostBuffer& block = binding.persistent_tensor->block;
  if (IsHeldByApp(block) || IsOversized(block, runner_.sizes().bytes(binding.tensor))) return CopyOutput(output);
  binding.is_taken = true;
  MemoryBudget::StopTracking(block.owner());
  return GetTensorData(binding);
}

Result<TensorData> Bindings::CopyOutput(int output) {
  OutputBinding& binding = outputs_[output];
  TENON_ASSIGN(const TensorData tensor, GetTensorData(binding));
  TENON_ASSIGN(const HostBuffer copy, CopyToPooledBlock(binding, tensor.bytes));
  binding.pool.Add(copy);
  return TensorData{tensor.type, tensor.shape, {copy.data(), tensor.bytes.size()}, copy.owner()};
}

Result<HostBuffer> Bindings::CopyToPooledBlock(OutputBinding& output, std::span<const std::byte> bytes) {
  HostBuffer block = output.pool.Acquire(bytes.size());
  TENON_TRY(ReserveAndCharge(block, bytes.size()));
  CopyInParallel(*execution_.threads, bytes, block.data());
  return block;
}

Result<TensorData> Bindings::GetTensorData(const Binding& binding) const {
  if (!binding.space.is_host()) {
    return MakeInvalidInputError("{} is bound to a buffer on {}, so it is not in host memory",
                                 QuoteText(binding.port->name), QuoteText(binding.buffer.accelerator));
  }
  const Buffer& bound = binding.buffer;
  const GraphSizes& sizes = runner_.sizes();
  return TensorData{runner_.graph().tensors[binding.tensor].type,
                    ExtentsView(sizes.shape(binding.tensor)),
                    {bound.data ? static_cast<std::byte*>(bound.data) : binding.persistent_tensor->block.data(),
                     sizes.bytes(binding.tensor)},
                    bound.data ? bound.owner : binding.persistent_tensor->block.owner()};
}

Result<Buffer> Buffer::Allocate(const BufferRequirements& requirements) {
  if (requirements.memory_kind != TENON_MEMORY_HOST)
    return MakeInvalidInputError("Buffer::Allocate allocates only host memory, but memory_kind is {}",
                                 requirements.memory_kind);
  const size_t padding = std::max(requirements.padding, kHostPadding);
  HostBuffer block;
  TENON_TRY(
      block.Reserve(requirements.bytes + padding - kHostPadding, std::max(requirements.alignment, kHostAlignment)));
  std::fill_n(block.data(), requirements.bytes, std::byte{});
  return Buffer{.data = block.data(), .bytes = requirements.bytes, .padding = padding, .owner = block.owner()};
}

}  // namespace tenon
