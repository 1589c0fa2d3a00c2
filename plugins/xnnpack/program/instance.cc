#include "program/instance.h"

namespace tenon::xnnpack {
namespace {

// Kernels load whole vectors.
constexpr uint64_t kOverread = 64;

}  // namespace

Instance::Instance(Graph partition, std::span<const Operation> operations, const plugin::BufferAssignment& buffers,
                   Context& context)
    : operations_(operations), buffers_(buffers), memory_plan_(partition, buffers) {
  for (const Operation& operation : operations) {
    steps_.push_back(operation.instantiate ? operation.instantiate(context.CreateStepEnvironment()) : nullptr);
  }
}

void Instance::Resize(Graph sized, TenonRequirements& requirements) {
  memory_plan_.BeginResize(sized);
  active_steps_.clear();
  const auto is_empty = [&](int32_t tensor) { return sized.tensor(tensor).count() == 0; };
  for (int32_t index = 0; index < std::ssize(steps_); ++index) {
    if (!steps_[index] || std::ranges::all_of(operations_[index].outputs, is_empty)) continue;
    const size_t bytes = steps_[index]->Resize(sized);
    active_steps_.push_back({steps_[index].get(), bytes > 0 ? memory_plan_.AddWorkspace(index, bytes) : 0,
                             buffers_.GetUpdatedOutput(operations_[index].outputs[0])});
  }
  memory_plan_.FinishResize(requirements, kOverread);
}

void Instance::Run(const TenonIo& io) {
  memory_plan_.BindBuffers(io);
  for (const auto [step, workspace, updated_output] : active_steps_) {
    plugin::ThrowIfCancelled(io);
    step->Run({memory_plan_.addresses(), memory_plan_.workspace(workspace), io, updated_output});
  }
  memory_plan_.CopyOutputs(io);
}

}  // namespace tenon::xnnpack
