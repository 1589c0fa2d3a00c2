#include "core/api/python/session.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "core/api/python/borrowed_buffer.h"
#include "core/api/python/interrupt.h"
#include "core/base/errors.h"
#include "tenon/json.h"

namespace tenon::python {
namespace {

// Packed types are unpacked into a copy. It is read-only, because a write would not reach the tensor.
nb::object MakeWritableView(const TensorData& tensor) {
  nb::object view = MakeArrayView(tensor);
  if (BitsOf(tensor.type) < 8) view.attr("setflags")(nb::arg("write") = false);
  return view;
}

int ParsePosition(nb::handle key, size_t count, std::string_view what) {
  int position = 0;
  if (nb::try_cast(key, position) && position >= 0 && std::cmp_less(position, count)) return position;
  Raise(MakeInvalidInputError("there is no {} {}; expected a name, or a position below {}", what, nb::repr(key).c_str(),
                              count));
}

}  // namespace

// Holds a SessionMutex until the end of a scope.
class PythonSession::SessionLock {
 public:
  explicit SessionLock(SessionMutex& session_mutex) : session_mutex_(session_mutex) {
    if (session_mutex.caller_count > 0 && session_mutex.fork_count != GetForkCount()) {
      Raise(MakeInvalidInputError(
          "another thread was using this session when the process forked. Create a new session in the child."));
    }
    if (session_mutex.holder == std::this_thread::get_id()) {
      Raise(MakeInvalidInputError(
          "a callback or signal handler cannot use the session that called it, except to cancel"));
    }
    session_mutex.fork_count = GetForkCount();
    ++session_mutex.caller_count;
    // The holder may need the GIL in order to finish.
    if (!session_mutex.mutex.try_lock()) CallWithoutGil([&] { session_mutex.mutex.lock(); });
    session_mutex.holder = std::this_thread::get_id();
  }
  SessionLock(const SessionLock&) = delete;
  ~SessionLock() {
    session_mutex_.holder = std::thread::id();
    session_mutex_.mutex.unlock();
    --session_mutex_.caller_count;
  }

 private:
  SessionMutex& session_mutex_;
};

PythonSession::PythonSession(const PythonCompiledModel& model, PythonSession* sharing)
    : callbacks(model.callbacks),
      session_mutex_(sharing != nullptr ? sharing->session_mutex_ : std::make_shared<SessionMutex>()),
      session_(Create(model.compiled, sharing)) {
  const Interface& interface = model.compiled.interface();
  for (const TensorInfo& input : interface.inputs) inputs_.push_back({ToText(input.name), input.type});
  for (const TensorInfo& output : interface.outputs) outputs_.push_back({ToText(output.name), output.type});
}

Session PythonSession::Create(const CompiledModel& model, PythonSession* sharing) {
  const SessionLock session_lock(*session_mutex_);
  return Unwrap(CallWithoutGil(
      [&] { return sharing != nullptr ? model.CreateSession(sharing->session_) : model.CreateSession(); }));
}

int PythonSession::FindInput(nb::handle input) const {
  if (nb::isinstance<nb::str>(input)) return Unwrap(session_.FindInput(nb::cast<std::string_view>(input)));
  return ParsePosition(input, inputs_.size(), "input");
}

int PythonSession::FindOutput(nb::handle output) const {
  if (nb::isinstance<nb::str>(output)) return Unwrap(session_.FindOutput(nb::cast<std::string_view>(output)));
  return ParsePosition(output, outputs_.size(), "output");
}

Interface PythonSession::Describe() {
  const SessionLock session_lock(*session_mutex_);
  return session_.Describe();
}

void PythonSession::Resize(const NamedShapes& shapes) {
  const SessionLock session_lock(*session_mutex_);
  Unwrap(CallWithoutGil([&] { return session_.Resize(shapes); }));
}

void PythonSession::ResizeAll(const std::vector<std::vector<int64_t>>& shapes) {
  const SessionLock session_lock(*session_mutex_);
  const std::vector<std::span<const int64_t>> views(shapes.begin(), shapes.end());
  Unwrap(CallWithoutGil([&] { return session_.Resize(views); }));
}

// Views of a replaced buffer no longer matter.
void PythonSession::RecordView(Port& input, std::span<const std::byte> bytes, const std::shared_ptr<void>& owner) {
  input.viewed_owner = owner;
  if (input.viewed_bytes.data() == bytes.data() && input.viewed_bytes.size() >= bytes.size()) return;
  input.viewed_bytes = bytes;
  are_viewed_ranges_stale_ = true;
}

bool PythonSession::OverlapsView(std::span<const std::byte> bytes) {
  const AddressRange range(bytes.data(), bytes.size());
  if (!are_viewed_ranges_stale_ && !viewed_ranges_.Overlaps(range)) return false;
  for (Port& input : inputs_) {
    if (input.viewed_owner.expired()) input.viewed_bytes = {};
  }
  viewed_ranges_.Assign(
      inputs_, [](const Port& input) { return AddressRange(input.viewed_bytes.data(), input.viewed_bytes.size()); });
  are_viewed_ranges_stale_ = false;
  return viewed_ranges_.Overlaps(range);
}

nb::object PythonSession::Input(nb::handle input) {
  const SessionLock session_lock(*session_mutex_);
  const int position = FindInput(input);
  const TensorData tensor = Unwrap(session_.Input(position));
  RecordView(inputs_[position], tensor.bytes, tensor.owner);
  return MakeWritableView(tensor);
}

// An array within an input's buffer could be overwritten, or lose its pages, before it is read.
BorrowedArray PythonSession::BorrowInput(int position, nb::handle value) {
  const Port& port = inputs_[position];
  BorrowedArray array(value, port.type, port.name);
  const bool is_in_place = array.bytes().data() == port.viewed_bytes.data();
  if (!is_in_place && OverlapsView(array.bytes())) array.Detach();
  return array;
}

void PythonSession::SetInput(nb::handle input, nb::handle value) {
  const SessionLock session_lock(*session_mutex_);
  const int position = FindInput(input);
  const BorrowedArray array = BorrowInput(position, value);
  array.CheckShape(Unwrap(session_.Input(position)).shape, inputs_[position].name);
  Unwrap(session_.SetInput(position, array.bytes()));
}

void PythonSession::ShareInput(nb::handle input, nb::handle value) {
  const SessionLock session_lock(*session_mutex_);
  const int position = FindInput(input);
  const BorrowedArray array = BorrowInput(position, value);
  Unwrap(session_.SetInput(position, array.bytes(), array.FindOutputOwner()));
}

template <class Prepare>
void PythonSession::RunInterruptibly(const Prepare& prepare) {
  InterruptPoller interrupts;
  const Status status = CallWithoutGil([&]() -> Status {
    TENON_TRY(prepare());
    return session_.Run([&] { return is_cancel_requested_ || interrupts.Poll(); });
  });
  interrupts.RethrowException();
  Unwrap(status);
}

void PythonSession::Invoke() {
  const SessionLock session_lock(*session_mutex_);
  is_cancel_requested_ = false;
  RunInterruptibly([] { return Status(); });
}

void PythonSession::Cancel() {
  is_cancel_requested_ = true;  // Session::Run discards a Cancel that arrives while the inputs are resized or copied.
  session_.Cancel();
}

nb::object PythonSession::Output(nb::handle output, bool copy) {
  constexpr size_t kMinPooledBytes = 128 << 10;  // NumPy allocates smaller arrays without page faults.
  const SessionLock session_lock(*session_mutex_);
  const int position = FindOutput(output);
  const TensorData tensor = Unwrap(session_.Output(position));
  if (!copy) return MakeArrayView(tensor);
  if (tensor.bytes.size() < kMinPooledBytes) return CopyToArray(tensor.type, tensor.shape, tensor.bytes);
  return MakeOutputArray(Unwrap(session_.CopyOutput(position)));
}

nb::object PythonSession::TakeOutput(nb::handle output) {
  const SessionLock session_lock(*session_mutex_);
  return MakeOutputArray(Unwrap(session_.TakeOutput(FindOutput(output))));
}

std::vector<nb::object> PythonSession::GetInputValues(nb::handle inputs) const {
  std::vector<nb::object> values;
  if (nb::hasattr(inputs, "keys")) {
    values.resize(inputs_.size());
    for (const nb::handle key : inputs.attr("keys")()) values[FindInput(key)] = inputs[key];
  } else if (nb::isinstance<nb::list>(inputs) || nb::isinstance<nb::tuple>(inputs)) {
    for (const nb::handle value : inputs) values.push_back(nb::borrow(value));
  } else if (nb::hasattr(inputs, "__array__") || nb::hasattr(inputs, "__dlpack__")) {
    values.push_back(nb::borrow(inputs));
  } else {
    throw nb::type_error("`inputs` must be a dictionary of arrays by name, a list or tuple of arrays, or one array");
  }
  if (values.size() == inputs_.size()) return values;
  Raise(MakeInvalidInputError("`inputs` has {} arrays, but the model has {} inputs. Pass one for each, in order.",
                              values.size(), inputs_.size()));
}

std::vector<BorrowedArray> PythonSession::BorrowInputs(nb::handle inputs) {
  const std::vector<nb::object> values = GetInputValues(inputs);
  std::vector<BorrowedArray> arrays;
  arrays.reserve(inputs_.size());
  for (const Port& port : inputs_) {
    const nb::object& value = values[arrays.size()];
    if (!value.is_valid())
      Raise(MakeInvalidInputError("input {} is missing; a run needs every input", nb::repr(port.name).c_str()));
    arrays.push_back(BorrowInput(static_cast<int>(arrays.size()), value));
  }
  return arrays;
}

nb::dict PythonSession::Run(nb::handle inputs) {
  const SessionLock session_lock(*session_mutex_);
  is_cancel_requested_ = false;
  const std::vector<BorrowedArray> arrays = BorrowInputs(inputs);
  std::vector<std::shared_ptr<void>> owners(arrays.size());
  std::ranges::transform(arrays, owners.begin(), &BorrowedArray::FindOutputOwner);
  RunInterruptibly([&]() -> Status {
    std::vector<std::span<const int64_t>> shapes;
    shapes.reserve(arrays.size());
    for (const BorrowedArray& array : arrays) shapes.push_back(array.shape());
    TENON_TRY(session_.Resize(shapes));
    for (int i = 0; i < std::ssize(arrays); ++i)
      TENON_TRY(session_.SetInput(i, arrays[i].bytes(), std::move(owners[i])));
    return {};
  });
  nb::dict outputs;
  for (int i = 0; i < std::ssize(outputs_); ++i)
    outputs[outputs_[i].name] = MakeOutputArray(Unwrap(session_.TakeOutput(i)));
  return outputs;
}

void PythonSession::BindInput(nb::handle input, nb::handle value) {
  const SessionLock session_lock(*session_mutex_);
  const int position = FindInput(input);
  Port& port = inputs_[position];
  const Buffer buffer = BorrowBuffer(value, port.type, port.name);
  Unwrap(session_.BindInput(position, buffer));
  if (buffer.data) RecordView(port, {static_cast<const std::byte*>(buffer.data), buffer.bytes}, buffer.owner);
}

void PythonSession::BindOutput(nb::handle output, nb::handle value) {
  const SessionLock session_lock(*session_mutex_);
  const int position = FindOutput(output);
  Unwrap(session_.BindOutput(position, BorrowBuffer(value, outputs_[position].type, outputs_[position].name)));
}

void PythonSession::ResetVariables() {
  const SessionLock session_lock(*session_mutex_);
  session_.ResetVariables();
}

void PythonSession::ResetVariableTensors() {
  const SessionLock session_lock(*session_mutex_);
  Unwrap(session_.ResetVariableTensors());
}

nb::object PythonSession::GetVariableTensor(int tensor_index) {
  const SessionLock session_lock(*session_mutex_);
  return MakeWritableView(Unwrap(session_.GetVariableTensor(tensor_index)));
}

void PythonSession::SetVariableTensor(int tensor_index, nb::handle value) {
  const SessionLock session_lock(*session_mutex_);
  const TensorData tensor = Unwrap(session_.GetVariableTensor(tensor_index));
  const nb::object name = nb::str("variable tensor {}").format(tensor_index);
  BorrowedArray(value, tensor.type, name).CopyTo(tensor.shape, tensor.bytes, name);
}

nb::object PythonSession::Plan() {
  const SessionLock session_lock(*session_mutex_);
  return FromJson(ToJson(session_.Plan()));
}

void BindSession(nb::module_& module) {
  nb::class_<PythonSession>(module, "Session", GetTraversalSlots<PythonSession>(), nb::is_weak_referenceable())
      .def("describe", &PythonSession::Describe)
      .def("resize", &PythonSession::ResizeAll, nb::arg("shapes"))
      .def("resize", &PythonSession::Resize, nb::arg("shapes"))
      .def("input", &PythonSession::Input, nb::arg("input"))
      .def("set_input", &PythonSession::SetInput, nb::arg("input"), nb::arg("value"))
      .def("invoke", &PythonSession::Invoke)
      .def("output", &PythonSession::Output, nb::arg("output"), nb::arg("copy") = false)
      .def("run", &PythonSession::Run, nb::arg("inputs"))
      .def("_share_input", &PythonSession::ShareInput, nb::arg("input"), nb::arg("value"))
      .def("_take_output", &PythonSession::TakeOutput, nb::arg("output"))
      .def("cancel", &PythonSession::Cancel)
      .def("bind_input", &PythonSession::BindInput, nb::arg("input"), nb::arg("buffer").none())
      .def("bind_output", &PythonSession::BindOutput, nb::arg("output"), nb::arg("buffer").none())
      .def("reset_variables", &PythonSession::ResetVariables)
      .def("reset_variable_tensors", &PythonSession::ResetVariableTensors)
      .def("get_variable_tensor", &PythonSession::GetVariableTensor, nb::arg("tensor_index"))
      .def("set_variable_tensor", &PythonSession::SetVariableTensor, nb::arg("tensor_index"), nb::arg("value"))
      .def("plan", &PythonSession::Plan);
}

}  // namespace tenon::python
