// Ownership of Python callbacks. C++ closures only borrow them. Each Python object that can cause a call owns them
// through its member `callbacks`, where the garbage collector can find a reference cycle.
#pragma once

#include <nanobind/nanobind.h>

#include "tenon/model.h"

namespace tenon::python {

struct PythonCustomOperator {
  CustomOperator definition;
  nanobind::tuple callbacks;
};

struct PythonCompiledModel {
  nanobind::tuple callbacks;  // Outlives `compiled`.
  CompiledModel compiled;
};

// The argument of nanobind::class_ for such a class. A tuple is never cleared, so the borrowed references stay valid;
// the collector breaks a cycle at one of its mutable objects instead.
template <class Owner>
nanobind::type_slots GetTraversalSlots() {
  const traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (nanobind::inst_ready(self)) Py_VISIT(nanobind::inst_ptr<Owner>(self)->callbacks.ptr());
    return 0;
  };
  static const PyType_Slot kSlots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {}};
  return kSlots;
}

}  // namespace tenon::python
