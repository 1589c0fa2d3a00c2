// The parts of the module tenon._native, and what they share.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "core/api/python/gil.h"
#include "tenon/tenon.h"

namespace tenon::python {

namespace nb = nanobind;

void BindDescriptions(nb::module_& module);
void BindCustomOperator(nb::module_& module);
void BindSession(nb::module_& module);
void BindModel(nb::module_& module);
void BindStoredModel(nb::module_& module);

// A file's names need not be valid UTF-8.
nb::str ToText(std::string_view text);
nb::object FromJson(std::string_view json);

// Raises tenon.Error.
[[noreturn]] void Raise(const Error& error);

inline void Unwrap(const Status& status) {
  if (!status.ok()) Raise(status.error());
}
template <class T>
T Unwrap(Result<T> result) {
  if (!result.ok()) Raise(result.error());
  return *std::move(result);
}

}  // namespace tenon::python
