#include "program/instance.h"

#include <algorithm>

namespace tenon::opencl {
namespace {

using Space = Operand::Space;

constexpr double kBatchSeconds = 0.02;

Address GetBufferAddress(const TenonBuffer& buffer) {
  return {static_cast<cl_mem>(buffer.memory), buffer.offset / kWordBytes};
}

}  // namespace

void Instance::Resize(Graph sized, TenonRequirements& requirements) {
  launch_list_ = program_.BuildLaunchList(sized);
  // Shape operands stay with the host, and so are never copied.
  for (size_t i = 0; i < sized.inputs().size(); ++i) {
    if (launch_list_.reads_input[i]) RequireDeviceMemory(*requirements.inputs[i]);
  }
  for (size_t i = 0; i < sized.outputs().size(); ++i) RequireDeviceMemory(*requirements.outputs[i]);
  for (const LaunchList::AliasedOutput& aliased_output : launch_list_.aliased_outputs) {
    if (aliased_output.source.space != Space::kInput) continue;
    requirements.outputs[aliased_output.output]->same_as_input = aliased_output.source.index;
  }
  requirements.scratch->bytes = launch_list_.scratch_bytes;
  RequireDeviceMemory(*requirements.scratch);
  if (launch_list_.error_messages.empty() || device_error_code_) return;
  device_error_code_ = context_.library().RunWithContext(
      [&] { return context_.allocator().Allocate(context_.queue(), sizeof error_code_); });
}

void Instance::RequireDeviceMemory(TenonRequirement& requirement) const {
  context_.allocator().CheckFits(requirement.bytes);
  requirement.kinds[0] = kDeviceMemory;
  requirement.kind_count = 1;
  requirement.alignment = context_.allocator().alignment();
  requirement.padding = 0;
}

void Instance::Run(const TenonIo& io) {
  Submit(io);
  Wait();
}

void Instance::Submit(const TenonIo& io) {
  context_.library().RunWithContext([&] {
    CheckBuffers(io);
    try {
      Enqueue(io);
    } catch (...) {
      clFinish(context_.queue().commands()());  // With no fence, the buffers are invalid once this call returns.
      throw;
    }
  });
}

void Instance::Wait() {
  // The wait comes first, even if another session has lost the context, because commands may still use the buffers.
  RequireDriverProcess();
  const cl_int status = clWaitForEvents(1, &finished_());
  context_.library().RunWithContext([&] {
    if (status != CL_SUCCESS) throw cl::Error(status, "clWaitForEvents");
  });
  if (const cl_int error_code = std::exchange(error_code_, 0))
    throw Failure(TENON_INVALID_INPUT, launch_list_.error_messages.at(error_code - 1));
}

void Instance::CheckBuffers(const TenonIo& io) const {
  const std::span outputs(io.outputs, launch_list_.output_count);
  const auto for_each_buffer = [&](const auto& visit) {
    for (size_t i = 0; i < launch_list_.reads_input.size(); ++i) {
      if (launch_list_.reads_input[i]) visit(*io.inputs[i]);
    }
    for (const TenonBuffer* output : outputs) visit(*output);
  };
  bool has_sub_buffer = false;
  for_each_buffer([&](const TenonBuffer& buffer) {
    if (buffer.bytes > 0) has_sub_buffer |= IsSubBuffer(context_.ValidateBuffer(buffer));
  });
  if (!has_sub_buffer) return;
  for_each_buffer([&](const TenonBuffer& buffer) {
    for (const TenonBuffer* output : outputs) {
      if (!AreOverlappingSubBuffers(buffer, *output)) continue;
      throw Failure(TENON_INVALID_INPUT,
                    "the cl_mem bound as an output overlaps another bound cl_mem; expected disjoint sub-buffers");
    }
  });
}

void Instance::Enqueue(const TenonIo& io) {
  const cl::CommandQueue& commands = context_.queue().commands();
  const bool may_fail = !launch_list_.error_messages.empty();
  if (may_fail) commands.enqueueFillBuffer(RetainBuffer(device_error_code_.get()), cl_int{0}, 0, sizeof error_code_);
  EnqueueLaunches(io);
  for (const LaunchList::AliasedOutput& aliased_output : launch_list_.aliased_outputs)
    CopyAliasedOutput(aliased_output, io);
  if (may_fail)
    commands.enqueueReadBuffer(RetainBuffer(device_error_code_.get()), CL_NON_BLOCKING, 0, sizeof error_code_,
                               &error_code_);
  commands.enqueueMarkerWithWaitList(nullptr, &finished_);
  commands.flush();
}

// Enqueued work cannot be cancelled, so a long run is enqueued in batches of about kBatchSeconds, each once the batch
// two before it has finished. The device always has a batch queued, and a run of up to two batches never blocks.
void Instance::EnqueueLaunches(const TenonIo& io) {
  Queue& queue = context_.queue();
  const TenonCostExtension& cost = context_.cost();
  cl::Event previous_batch;
  double batch_seconds = 0;
  for (const Launch& launch : launch_list_.launches) {
    if (batch_seconds >= kBatchSeconds) {
      cl::Event batch;
      queue.commands().enqueueMarkerWithWaitList(nullptr, &batch);
      queue.commands().flush();
      if (previous_batch()) previous_batch.wait();
      previous_batch = batch;
      batch_seconds = 0;
    }
    plugin::ThrowIfCancelled(io);
    std::array<Address, kMaxOperands> addresses;
    std::ranges::transform(launch.operands, addresses.begin(),
                           [&](Operand operand) { return GetAddress(operand, io); });
    queue.Launch(launch.kernel, launch.items, launch.parameters.data(), addresses);
    batch_seconds += cost.seconds_per_node + launch.operations / cost.operations_per_second;
  }
}

void Instance::CopyAliasedOutput(const LaunchList::AliasedOutput& aliased_output, const TenonIo& io) const {
  const Address from = GetAddress(aliased_output.source, io), to = GetBufferAddress(*io.outputs[aliased_output.output]);
  if (from.memory == to.memory && from.words == to.words) return;
  context_.queue().commands().enqueueCopyBuffer(RetainBuffer(from.memory), RetainBuffer(to.memory),
                                                from.words * kWordBytes, to.words * kWordBytes,
                                                aliased_output.words * kWordBytes);
}

Address Instance::GetAddress(Operand operand, const TenonIo& io) const {
  Address address;
  switch (operand.space) {
    case Space::kNone:
    case Space::kTensor: break;
    case Space::kInput: address = GetBufferAddress(*io.inputs[operand.index]); break;
    case Space::kOutput: address = GetBufferAddress(*io.outputs[operand.index]); break;
    case Space::kScratch: address = GetBufferAddress(*io.scratch); break;
    case Space::kConstant: address.memory = program_.constant(operand.index); break;
    case Space::kPacked: address.memory = program_.packed(operand.index); break;
    case Space::kErrorCode: address.memory = device_error_code_.get(); break;
  }
  address.words += operand.offset;
  return address;
}

}  // namespace tenon::opencl
