// One thread's use of a compiled model: its current shapes, its buffers and its variables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/description.h"
#include "tenon/result.h"

namespace tenon {

using NamedShapes = std::map<std::string, std::vector<int64_t>>;

// Memory for an input or an output: the app's own, or from Allocate.
struct Buffer {
  // Host memory that meets the requirements.
  static Result<Buffer> Allocate(const BufferRequirements& requirements);

  void* data = nullptr;  // The first byte, or a device's handle, such as a cl_mem.
  size_t bytes = 0;
  size_t padding = 0;       // Readable bytes after the first `bytes`.
  std::string accelerator;  // The accelerator that owns the memory; empty for host memory.
  uint32_t memory_kind = 0;
  std::shared_ptr<void> owner;  // Optional. Kept for as long as the buffer is bound.
};

// A dense tensor in host memory. From Input or Output, `bytes` is the tensor until its shape or binding changes, and
// across TakeOutput only while `owner` lives. `shape` is valid until the next resize or run.
struct TensorData {
  DataType type;
  std::span<const int64_t> shape;
  std::span<std::byte> bytes;
  std::shared_ptr<void> owner;  // Keeps `bytes` from being freed, though not from being reused.

  template <class T>
  std::span<T> As() const {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

// Inputs and outputs are identified by their position in the Interface. Only Cancel may overlap another call.
class Session {
 public:
  struct State;

  explicit Session(std::unique_ptr<State> state);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // As far as they are known now. An output whose size depends on data is known after a run.
  Interface Describe() const;
  // The error for an unknown name lists the valid names.
  Result<int> FindInput(std::string_view name) const;
  Result<int> FindOutput(std::string_view name) const;

  // Sets the shapes of all inputs at once; those not named keep theirs. If it fails, the old shapes still run.
  // Inputs whose shapes change lose their contents.
  Status Resize(const NamedShapes& shapes);
  Status Resize(std::span<const std::span<const int64_t>> input_shapes);

  // What a buffer needs in order to be used with no copy. They change with every resize.
  Result<BufferRequirements> InputRequirements(int input) const;
  Result<BufferRequirements> OutputRequirements(int output) const;

  // Uses the app's buffer instead of the session's own, until an empty Buffer is bound. Host buffers are dense. One
  // that is too small for the current shape is rejected, here or by Run, with the size needed. One that is misaligned
  // or lacks padding is copied.
  //
  // A buffer that is bound as an input and an output is state: a run that succeeds replaces the input with the output,
  // and any other leaves it as it was. An output that only overwrites slices of the input, or appends to it, is
  // computed in place.
  Status BindInput(int input, Buffer buffer);
  Status BindOutput(int output, Buffer buffer);

  // Fill the inputs, run, and read the outputs. Inputs start as zeros, and a run leaves them as they are.
  Result<TensorData> Input(int input);
  // Copies `bytes`, which must have the input's size, to the input. If `owner` is that of a result of TakeOutput or
  // CopyOutput which contains them, large ones are shared instead, and must not change while they are the input's
  // value.
  Status SetInput(int input, std::span<const std::byte> bytes, std::shared_ptr<void> owner = {});
  Status Run();
  // Also polls `should_cancel` between nodes, on the calling thread, and cancels the run if it returns true. It must
  // not throw, or call the session except to Cancel.
  Status Run(const std::function<bool()>& should_cancel);
  Result<TensorData> Output(int output);
  // As Output, but the memory is the caller's from now on: no later run writes to it while `owner` lives.
  // It is a copy if the `owner` of a result of Output still lives, or if the session's buffer is much larger.
  Result<TensorData> TakeOutput(int output);
  // As TakeOutput, but always a copy.
  Result<TensorData> CopyOutput(int output);

  // Starts a run on a thread of the session's. `done` is called there. Any other call but Cancel waits for the run.
  void RunAsync(std::function<void(const Status&)> done = {});
  Status Wait();
  // Stops the run in progress, if there is one, within about one node. Variables keep their values.
  void Cancel();

  // Resets variables and recurrent state to their initial values.
  void ResetVariables();
  // Resets only the variable tensors, which hold the state of fused recurrent layers.
  Status ResetVariableTensors();
  // A variable tensor, by its index in the signature's subgraph. Valid until the next resize, run or ResetVariables.
  Result<TensorData> GetVariableTensor(int tensor_index);

  // Where the nodes run now, fallbacks included.
  PlanInfo Plan() const;
  // Starts or stops collecting PlanInfo::Partition::timings. Starting drops the earlier ones.
  void SetTiming(bool enabled);

 private:
  friend class CompiledModel;

  std::unique_ptr<State> state_;
};

}  // namespace tenon
