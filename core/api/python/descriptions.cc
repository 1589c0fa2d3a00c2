// Read-only views of the structures that describe tensors and events.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/api/python/arrays.h"

namespace tenon::python {
namespace {

// A dimension is a number, or the text of an expression.
nb::object ToShapeTuple(const TensorInfo& tensor) {
  if (!tensor.shape) return nb::none();
  nb::list dimensions;
  for (const Dimension& dimension : *tensor.shape) {
    dimensions.append(dimension.size >= 0 ? nb::cast(dimension.size) : nb::object(ToText(dimension.expression)));
  }
  return nb::tuple(dimensions);
}

}  // namespace

void BindDescriptions(nb::module_& module) {
  nb::class_<Quantization>(module, "Quantization")
      .def_ro("scales", &Quantization::scales)
      .def_ro("zero_points", &Quantization::zero_points)
      .def_ro("axis", &Quantization::axis)
      .def_ro("block_size", &Quantization::block_size);

  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_prop_ro("name", [](const TensorInfo& tensor) { return ToText(tensor.name); })
      .def_ro("index", &TensorInfo::index)
      .def_prop_ro("dtype", [](const TensorInfo& tensor) { return GetNumpyType(tensor.type); })
      .def_prop_ro("shape", ToShapeTuple)
      .def_ro("bytes", &TensorInfo::bytes)
      .def_ro("quantization", &TensorInfo::quantization)
      .def("__repr__", [](const TensorInfo& tensor) {
        return nb::str("<{!r}: {} {}>").format(ToText(tensor.name), ToText(NameOf(tensor.type)), ToShapeTuple(tensor));
      });

  nb::class_<Interface>(module, "Interface")
      .def_ro("inputs", &Interface::inputs)
      .def_ro("outputs", &Interface::outputs)
      .def_ro("symbols", &Interface::symbols)
      .def("__repr__", [](const Interface& interface) {
        return nb::str("Interface(inputs={}, outputs={})").format(interface.inputs, interface.outputs);
      });

  nb::class_<Event>(module, "Event")
      .def_prop_ro("kind",
                   [](const Event& event) { return event.kind == Event::Kind::kFallback ? "fallback" : "note"; })
      .def_prop_ro("accelerator", [](const Event& event) { return ToText(event.accelerator); })
      .def_prop_ro("message", [](const Event& event) { return ToText(event.message); })
      .def("__repr__", [](const Event& event) { return nb::str("Event({!r})").format(ToText(event.message)); });
}

}  // namespace tenon::python
