// A Session that Python threads may share: their calls are serialized.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "core/api/python/arrays.h"
#include "core/api/python/callbacks.h"
#include "core/base/address_ranges.h"

namespace tenon::python {

// An input or output is identified by its name or by its position.
class PythonSession {
 public:
  // `sharing` may be null. Sessions that share variables also share one mutex.
  PythonSession(const PythonCompiledModel& model, PythonSession* sharing);

  Interface Describe();
  void Resize(const NamedShapes& shapes);
  void ResizeAll(const std::vector<std::vector<int64_t>>& shapes);

  // The session's own buffers.
  nb::object Input(nb::handle input);
  void SetInput(nb::handle input, nb::handle value);
  void Invoke();
  nb::object Output(nb::handle output, bool copy);

  // Resizes to the arrays, copies or shares them as the inputs, runs, and transfers ownership of the outputs.
  nb::dict Run(nb::handle inputs);
  // The first and the last part of Run, for one tensor. The input must have the array's shape.
  void ShareInput(nb::handle input, nb::handle value);
  nb::object TakeOutput(nb::handle output);

  // The app's buffers instead. None restores the session's own.
  void BindInput(nb::handle input, nb::handle value);
  void BindOutput(nb::handle output, nb::handle value);

  void Cancel();
  void ResetVariables();
  void ResetVariableTensors();
  nb::object GetVariableTensor(int tensor_index);
  void SetVariableTensor(int tensor_index, nb::handle value);
  nb::object Plan();

  const nb::tuple callbacks;  // Outlives `session_`.

 private:
  struct SessionMutex {
    std::mutex mutex;
    std::atomic<std::thread::id> holder;
    // The GIL guards these two, so they are consistent in a forked child.
    int caller_count = 0;  // Threads that hold `mutex` or wait for it.
    int fork_count = 0;    // Of those threads.
  };
  class SessionLock;
  struct Port {
    nb::str name;
    DataType type;
    std::span<const std::byte> viewed_bytes;  // For an input: the part of its buffer that the app may have a view of.
    std::weak_ptr<void> viewed_owner;         // Expires with that buffer.
  };

  Session Create(const CompiledModel& model, PythonSession* sharing);
  int FindInput(nb::handle input) const;
  int FindOutput(nb::handle output) const;
  // Returns the values in input order. One that `inputs` lacks is null.
  std::vector<nb::object> GetInputValues(nb::handle inputs) const;
  std::vector<BorrowedArray> BorrowInputs(nb::handle inputs);
  BorrowedArray BorrowInput(int position, nb::handle value);
  void RecordView(Port& input, std::span<const std::byte> bytes, const std::shared_ptr<void>& owner);
  bool OverlapsView(std::span<const std::byte> bytes);
  // Releases the GIL, calls `prepare` and runs. Cancel and signal handlers can stop the run from the start of
  // `prepare`.
  template <class Prepare>
  void RunInterruptibly(const Prepare& prepare);

  std::shared_ptr<SessionMutex> session_mutex_;
  Session session_;
  std::atomic<bool> is_cancel_requested_ = false;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  AddressRanges viewed_ranges_;  // Of `inputs_`.
  bool are_viewed_ranges_stale_ = false;
};

}  // namespace tenon::python
