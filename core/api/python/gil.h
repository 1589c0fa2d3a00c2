// Releases and acquires the GIL.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <memory>

namespace tenon::python {

// While the interpreter exits, it ends each daemon thread that requests the GIL by unwinding its stack. That would
// abort the process in our destructors or in nanobind, so such a thread sleeps here until the process is gone.
template <class Call>
[[gnu::no_sanitize("null")]]  // A forced unwind has no exception object for the handler to refer to.
auto CallOrSleepAtExit(const Call& call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

// The guard is innermost, or the unwinding would drop our references without the GIL.
template <class... Objects>
nanobind::object CallPython(nanobind::handle function, const Objects&... arguments) {
  PyObject* result =
      CallOrSleepAtExit([&] { return PyObject_CallFunctionObjArgs(function.ptr(), arguments.ptr()..., nullptr); });
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

// Lets other Python threads, and callbacks, run during the call.
template <class Call>
auto CallWithoutGil(const Call& call) {
  const auto restore = [](PyThreadState* thread) { CallOrSleepAtExit([&] { PyEval_RestoreThread(thread); }); };
  const std::unique_ptr<PyThreadState, decltype(restore)> released(PyEval_SaveThread(), restore);
  return call();
}

// For a callback, on any thread.
template <class Call>
auto CallWithGil(const Call& call) {
  const PyGILState_STATE state = CallOrSleepAtExit(PyGILState_Ensure);
  const auto release = [](const PyGILState_STATE* held) { PyGILState_Release(*held); };
  const std::unique_ptr<const PyGILState_STATE, decltype(release)> held(&state, release);
  return CallOrSleepAtExit(call);
}

}  // namespace tenon::python
