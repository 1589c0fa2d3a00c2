// The module's entry point, and how text and errors reach Python.
#include "core/api/python/arrays.h"
#include "core/api/python/interrupt.h"
#include "tenon/json.h"

namespace tenon::python {

nb::str ToText(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

nb::object FromJson(std::string_view json) { return nb::module_::import_("json").attr("loads")(ToText(json)); }

void Raise(const Error& error) {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();  // Ctrl-C in a callback raises KeyboardInterrupt.
  // In the order of ErrorCode.
  constexpr const char* kCodes[] = {"invalid_input", "invalid_model",  "unsupported", "not_found", "out_of_memory",
                                    "device_lost",   "limit_exceeded", "cancelled",   "internal"};
  const nb::object type = nb::module_::import_("tenon._error").attr("Error");
  PyErr_SetObject(type.ptr(), type(ToText(error.message), kCodes[static_cast<int>(error.code)]).ptr());
  throw nb::python_error();
}

}  // namespace tenon::python

NB_MODULE(_native, module) {
  using namespace tenon::python;
  // A daemon thread may still hold a session when the interpreter exits.
  nb::set_leak_warnings(false);
  module.attr("__version__") = TENON_VERSION;
  ImportNumpy();
  RecordMainThread();
  BindDescriptions(module);
  BindCustomOperator(module);
  BindSession(module);
  BindModel(module);
  BindStoredModel(module);
  module.def("plugins", [] { return FromJson(tenon::ToJson(CallWithoutGil(tenon::ListPlugins))); });
}
