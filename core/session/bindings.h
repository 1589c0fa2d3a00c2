// The memory of a session's inputs and outputs: the session's own, or the app's.
#pragma once

#include <span>
#include <vector>

#include "core/base/address_ranges.h"
#include "core/run/graph_runner.h"
#include "core/session/output_pool.h"
#include "core/session/prepared_graph.h"

namespace tenon {

class Bindings {
 public:
  Bindings(const PreparedGraph& prepared_graph, ExecutionContext& context, GraphRunner& runner);

  // `required_bytes` is the tensor's size, if that is known.
  Status BindInput(int input, Buffer buffer, std::optional<size_t> required_bytes);
  Status BindOutput(int output, Buffer buffer, std::optional<size_t> required_bytes);

  // These need the runner to be sized, and those from AfterRun on need it to have run.
  Result<TensorData> Input(int input);
  // Makes `bytes` the input's value without a copy, if that is safe and worthwhile. See Session::SetInput.
  bool TryShareInput(int input, std::span<const std::byte> bytes, std::shared_ptr<void> owner);
  // Returns the buffer that TryShareInput set, if there is one. The input's value is then unspecified.
  Buffer StopSharingInput(int input) { return StopSharing(inputs_[input]); }
  // `is_retry` means that an earlier call for the same run succeeded, so the app's inputs are already staged.
  Status BeforeRun(bool is_retry);
  // Restores the state in the app's buffers after a run has failed with `cause`. Fails if that state is lost.
  Status RollBack(const Error& cause);
  // Completes the outputs in the app's buffers. After a failure, call RollBack.
  Status AfterRun();
  Result<TensorData> Output(int output);
  Result<TensorData> TakeOutput(int output);
  Result<TensorData> CopyOutput(int output);

  // Stops tracking every block in the budget until its next use, which shrinks it to its tensor's size. Contents and
  // views stay valid.
  void ReleaseMemory();

 private:
  struct Binding {
    // Makes the run use the app's buffer in place if that is possible and `is_safe`, and otherwise a copy.
    void UpdateExternalBuffer(bool is_safe) const;

    const Port* port;
    TensorId tensor;
    PersistentTensor* persistent_tensor;
    Buffer buffer;  // The app's, if `data` is set. It is copied unless it is used in place.
    MemorySpace space;
    bool should_shrink = false;
    bool is_shared = false;  // `buffer` is the value from TryShareInput, and not one that the app has bound.
  };
  struct InputBinding : Binding {
    MemoryUsage::Tracker* usage_tracker;
    size_t zeroed_bytes = 0;  // The initialised part of the block.
    HostBuffer staging;       // The copy of `buffer`, so that the block's contents do not depend on its address.
  };
  struct OutputBinding : Binding {
    bool is_taken = false;    // TakeOutput returned the block, so it is not written while the app holds it.
    bool is_exposed = false;  // Output returned the block, so it keeps its address.
    OutputPool pool;
    bool overlaps_input = false;
    InputBinding* state_input = nullptr;  // The input with the same buffer, if nothing else overlaps that.
    std::unique_ptr<StateBuffer> state;   // For `buffer`. Null until it first overlaps an input.
  };

  Status Bind(Binding& binding, Buffer buffer, std::optional<size_t> required_bytes);
  Result<MemorySpace> GetMemorySpace(const Binding& binding, const Buffer& buffer) const;
  void FindOverlaps();
  Buffer StopSharing(InputBinding& input);
  Status PrepareInput(InputBinding& input);
  Status StageInput(InputBinding& input);
  Status PrepareOutput(OutputBinding& output, bool is_sized);
  Status PrepareState(OutputBinding& output);
  Status CommitOnDevice(const OutputBinding& output);
  Error MakeStateLostError(const OutputBinding& output, std::string_view cause) const;
  Result<HostBuffer> CopyToPooledBlock(OutputBinding& output, std::span<const std::byte> bytes);
  Result<TensorData> GetTensorData(const Binding& binding) const;

  const PreparedGraph& prepared_graph_;
  ExecutionContext& execution_;
  const Placer& placer_;
  GraphRunner& runner_;
  std::vector<InputBinding> inputs_;
  std::vector<OutputBinding> outputs_;
  AddressRanges input_ranges_, output_block_ranges_;  // Valid during BeforeRun.
  bool are_overlaps_stale_ = false;
};

}  // namespace tenon
