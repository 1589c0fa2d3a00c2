// Operators written in Python. They work on copies, so no array that they keep can outlive its memory.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "core/api/python/arrays.h"
#include "core/api/python/callbacks.h"
#include "core/base/errors.h"

namespace tenon::python {
namespace {

using Inputs = std::span<const CustomOperator::Input>;
using Outputs = std::span<const CustomOperator::Output>;

struct Operand {
  nb::object dtype;
  nb::tuple shape;
  nb::object value;
  std::optional<Quantization> quantization;
};

nb::object Call(nb::handle function, Inputs inputs, std::string_view options) {
  nb::list operands;
  for (const CustomOperator::Input& input : inputs) {
    const bool known = !input.data.empty() || std::ranges::contains(input.shape, 0);
    operands.append(Operand{
        .dtype = GetNumpyType(input.type),
        .shape = ToTuple(input.shape),
        .value = known ? CopyToArray(input.type, input.shape, input.data) : nb::none(),
        .quantization = input.quantization != nullptr ? std::optional(*input.quantization) : std::nullopt,
    });
  }
  return CallPython(function, operands, nb::bytes(options.data(), options.size()));
}

Result<CustomOperator::Shapes> Infer(nb::handle function, Inputs inputs, std::string_view options) {
  CustomOperator::Shapes shapes;
  if (nb::try_cast(Call(function, inputs, options), shapes)) return shapes;
  return MakeInvalidInputError("`infer` must return a list with a shape for each output");
}

Status Run(nb::handle function, Inputs inputs, Outputs outputs, std::string_view options) {
  const nb::list results(Call(function, inputs, options));
  if (results.size() != outputs.size()) {
    return MakeInvalidInputError("`run` returned {} arrays; expected a list of {}", results.size(), outputs.size());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const nb::object name = nb::str("result {}").format(i);
    BorrowedArray(results[i], outputs[i].type, name).CopyTo(outputs[i].shape, outputs[i].data, name);
  }
  return {};
}

// No exception may pass through the runtime, so a Python one becomes an error with its traceback.
template <class Outcome, class... Args>
auto AsCallback(Outcome (*call)(nb::handle, Args...), nb::handle function) {
  return [call, function](Args... arguments) -> Outcome {
    return CallWithGil([&]() -> Outcome {
      try {
        return call(function, arguments...);
      } catch (const nb::python_error& error) {
        Error failure = MakeInvalidInputError("{}", error.what());
        if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();  // To be raised again once the run has ended.
        return failure;
      } catch (const std::exception& exception) {
        return MakeInvalidInputError("{}", exception.what());
      }
    });
  };
}

}  // namespace

void BindCustomOperator(nb::module_& module) {
  nb::class_<Operand>(module, "Operand")
      .def_ro("dtype", &Operand::dtype)
      .def_ro("shape", &Operand::shape)
      .def_ro("value", &Operand::value)
      .def_ro("quantization", &Operand::quantization);

  nb::class_<PythonCustomOperator>(module, "CustomOperator", GetTraversalSlots<PythonCustomOperator>())
      .def(
          "__init__",
          [](PythonCustomOperator* self, std::string name, const nb::callable& infer,
             const std::optional<nb::callable>& run) {
            new (self) PythonCustomOperator{{.name = std::move(name), .infer = AsCallback(Infer, infer)},
                                            nb::make_tuple(infer, run)};
            if (run) self->definition.run = AsCallback(Run, *run);
          },
          nb::arg("name"), nb::arg("infer"), nb::arg("run") = nb::none())
      .def_prop_ro("name", [](const PythonCustomOperator& self) { return self.definition.name; });
}

}  // namespace tenon::python
