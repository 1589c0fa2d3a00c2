// Plugin instances, and a runner that drives one as a session does.
#pragma once

#include "tools/conform/harness/binding.h"

namespace tenon::conform {

// Submitted work. The destructor waits if Wait was not called.
class Fence : NonCopyable {
 public:
  Fence(const Device& device, TenonFence* handle) : device_(device), handle_(handle) {}
  ~Fence();

  CallResult Wait();

 private:
  const Device& device_;
  std::optional<TenonFence*> handle_;
};

class Instance : NonCopyable {
 public:
  Instance(std::shared_ptr<const Program> program, const Context& context);
  ~Instance();

  Requirements Resize(const ReferenceEvaluation& evaluation);
  // Calls `submit` and `wait` if `prefers_fence` is set and the device has fences, and otherwise `run`.
  CallResult Run(const Binding& binding, bool prefers_fence);
  // Leaves `fence` empty on failure.
  CallResult Submit(const Binding& binding, std::optional<Fence>& fence);

  const std::shared_ptr<const Program> program;

 private:
  // Sets `updated_input` wherever a host could share the buffer.
  void QueryUpdatedInputs(const GraphSizes& sizes, Requirements& requirements) const;

  const Device& device_;
  TenonInstance* handle_ = nullptr;
};

// Resizes the instance when sizes change. On a fixed-shape device, it switches programs instead.
class InstanceRunner : NonCopyable {
 public:
  // Creates a context if `context` is null. Uses the partition's programs if `program` is null.
  explicit InstanceRunner(const Partition& partition, const Context* context = nullptr,
                          std::shared_ptr<const Program> program = nullptr);

  // Calls `resize` even if the sizes are unchanged.
  const Requirements& Resize(const ReferenceEvaluation& evaluation);
  // Resizes if necessary, then allocates and fills the buffers.
  Binding& Bind(const TestVector& test_vector, const BufferPlacement& placement);
  CallResult Execute();
  // Binds, executes and verifies. Without `placement`, each call uses a different one.
  void Run(const TestVector& test_vector, const std::optional<BufferPlacement>& placement = std::nullopt);
  void RunAt(const SymbolValues& symbol_values, const std::optional<BufferPlacement>& placement = std::nullopt);

  const Context& context() const { return context_; }
  const Requirements& requirements() const { return requirements_; }
  BufferPlacement next_placement() const { return BufferPlacement::MakeVariant(iteration_); }
  const Binding& binding() const { return *binding_; }
  Instance& instance() { return *instance_; }
  void DestroyInstance();

  const Partition& partition;

 private:
  std::optional<Context> own_context_;
  const Context& context_;
  std::shared_ptr<const Program> fixed_program_;
  std::unique_ptr<Binding> binding_;
  std::optional<Instance> instance_;
  std::optional<std::vector<int64_t>> size_key_;
  Requirements requirements_;
  uint64_t iteration_;
};

// Runs at each size in order, skipping declined ones. Declined unless at least `min_count` distinct sizes run.
void RunSeries(InstanceRunner& runner, std::span<const SymbolValues> size_sequence, size_t min_count = 1,
               const std::optional<BufferPlacement>& placement = {});

}  // namespace tenon::conform
