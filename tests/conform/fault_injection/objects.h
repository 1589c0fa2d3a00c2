// The four objects of the ABI.
#pragma once

#include <deque>
#include <memory>
#include <thread>

#include "kernels.h"
#include "tenon/plugin/buffers.hpp"
#include "tenon/plugin/state.hpp"

namespace fault_injection {

using tenon::plugin::Failure;
using tenon::plugin::Graph;
using tenon::plugin::Tensor;

// One for each tensor. Only those of constants are filled.
using Weights = std::vector<std::vector<float>>;

// The sizes that an instance copies from the graph passed to `resize`.
struct Sizes {
  std::vector<Dims> dims;      // For each tensor.
  std::vector<Dims> resolved;  // For each node.
};

struct Program : tenon::plugin::Program {
  Program(Graph partition, Weights weights, const TenonThreads& threads)
      : partition(partition), weights(std::move(weights)), threads(threads) {}
  std::unique_ptr<tenon::plugin::Instance> Instantiate(tenon::plugin::Context& context) override;

  const Graph partition;
  const Weights weights;
  const TenonThreads& threads;
  Sizes shared_sizes;
};

// Defers submitted work until something depends on it, which exposes ordering bugs deterministically.
struct Context : tenon::plugin::Context {
  void Finish(const void* fence = nullptr);

  struct Work {
    const void* fence;
    std::function<void()> run;
  };
  std::deque<Work> queue;
};

// Inputs, outputs, then scratch.
using Buffers = std::vector<TenonBuffer>;

class Instance : public tenon::plugin::Instance {
 public:
  Instance(Program& program, Context& context);
  ~Instance() override;

  void Resize(Graph sized, TenonRequirements& requirements) override;
  void Run(const TenonIo& io) override;
  int32_t GetUpdatedInput(uint32_t output) const;
  // Calls save_region for each slice that is written in place.
  void SaveRegions(const TenonIo& io) const;
  Buffers CopyBuffers(const TenonIo& io) const;
  void Execute(Buffers buffers);

  Context& context;

 private:
  void UpdateSizes(Graph sized);
  void FillRequirement(Tensor tensor, size_t port, TenonRequirement& requirement);
  void ReadInput(Tensor tensor, size_t port, const TenonBuffer& buffer, Value& value);
  void WriteOutput(Tensor tensor, size_t port, const TenonBuffer& buffer, const Value& value) const;

  Program& program_;
  Sizes own_sizes_;
  Sizes& sizes_;
  std::vector<Dims> strides_;  // For each input and output.
  std::vector<uint64_t> bytes_;
  uint64_t scratch_bytes_ = 0;
  const tenon::plugin::BufferAssignment assignment_;  // Only to find the updates.

  // Used only by injected faults.
  const TenonGraph* last_graph_ = nullptr;
  Buffers last_buffers_;
  Sizes last_run_sizes_;
  std::vector<Value> last_values_;
  bool has_declined_ = false;
  int run_count_ = 0;
  std::thread::id creator_ = std::this_thread::get_id();
};

tenon::plugin::BufferAssignment AssignBuffers(Graph partition);
TenonCode CopyOnDevice(TenonContext* context, const TenonBuffer* from, const TenonRegion* from_region,
                       const TenonBuffer* to, const TenonRegion* to_region, TenonMessage* error);
std::byte* GetAddress(const TenonBuffer& buffer);
const void* GetExtension(std::string_view name);

struct Device : tenon::plugin::Device {
  static std::vector<tenon::plugin::DeviceInfo> List();
  Device(uint32_t index, const TenonDeviceConfig& config);

  void Query(Graph graph, tenon::plugin::Verdicts verdicts) override;
  std::unique_ptr<tenon::plugin::Program> Compile(Graph partition) override;
  std::unique_ptr<tenon::plugin::Context> CreateContext() override { return std::make_unique<Context>(); }
  const void* FindExtension(std::string_view name) override { return GetExtension(name); }

  const TenonThreads& threads;
};

}  // namespace fault_injection
