// Model and CompiledModel.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "core/api/python/options.h"
#include "core/api/python/session.h"
#include "core/base/errors.h"
#include "core/base/text.h"
#include "tenon/json.h"

namespace tenon::python {
namespace {

void Open(Model* self, nb::handle path) { new (self) Model(Unwrap(Model::Open(EncodePath(path)))); }

Model FromBytes(nb::handle content) {
  // Unlike bytes(), memoryview() rejects a number or a list.
  const nb::bytes bytes(nb::isinstance<nb::bytes>(content)
                            ? nb::borrow(content)
                            : nb::module_::import_("builtins").attr("memoryview")(content));
  return Unwrap(Model::FromBytes({static_cast<const std::byte*>(bytes.data()), bytes.size()}));
}

nb::list GetSignatureKeys(const Model& model) {
  nb::list keys;
  for (const std::string& key : model.signatures()) keys.append(ToText(key));
  return keys;
}

nb::dict GetMetadata(const Model& model) {
  nb::dict entries;
  for (const auto& [name, bytes] : model.metadata()) entries[ToText(name)] = nb::bytes(bytes.data(), bytes.size());
  return entries;
}

Interface Inspect(const Model& model, const std::optional<NamedShapes>& shapes, const nb::kwargs& keywords) {
  const PythonOptions options = ReadOptions(keywords);
  return Unwrap(CallWithoutGil([&] { return model.Inspect(options, shapes.value_or(NamedShapes())); }));
}

PythonCompiledModel Compile(const Model& model, const nb::kwargs& keywords) {
  const PythonOptions options = ReadOptions(keywords);
  return {nb::tuple(options.callbacks), Unwrap(CallWithoutGil([&] { return model.Compile(options); }))};
}

// Each value is an array, or a tuple for a shape to fill with random data.
Sample ReadSample(const nb::dict& values, const Interface& interface) {
  Sample sample;
  for (const auto [key, value] : values) {
    const auto name = nb::cast<std::string>(nb::str(key));
    const auto input = std::ranges::find(interface.inputs, name, &TensorInfo::name);
    if (input == interface.inputs.end()) {
      Raise(MakeInvalidInputError("there is no input {}. The inputs are: {}.", QuoteText(name),
                                  nb::repr(nb::cast(interface.inputs)).c_str()));
    }
    if (nb::isinstance<nb::tuple>(value) && nb::try_cast(value, sample[name].shape)) continue;
    const BorrowedArray array(value, input->type, key);
    sample[name] = {{array.shape().begin(), array.shape().end()}, {array.bytes().begin(), array.bytes().end()}};
  }
  return sample;
}

nb::object TuneModel(const Model& model, nb::handle output, const std::vector<nb::dict>& samples,
                     double seconds_per_candidate, const nb::kwargs& keywords) {
  const PythonOptions options = ReadOptions(keywords);
  const Interface interface = Unwrap(model.Inspect(options));
  TuneOptions tune = {.output = EncodePath(output), .time_per_candidate = ToMilliseconds(seconds_per_candidate)};
  for (const nb::dict& sample : samples) tune.samples.push_back(ReadSample(sample, interface));
  return FromJson(ToJson(Unwrap(CallWithoutGil([&] { return Tune(model, options, tune); }))));
}

}  // namespace

void BindModel(nb::module_& module) {
  nb::class_<PythonCompiledModel>(module, "CompiledModel", GetTraversalSlots<PythonCompiledModel>(),
                                  nb::is_weak_referenceable())
      .def_prop_ro("interface", [](const PythonCompiledModel& model) { return model.compiled.interface(); })
      .def(
          "create_session",
          [](const PythonCompiledModel& model, PythonSession* sharing) { return new PythonSession(model, sharing); },
          nb::arg("share_variables_with") = nb::none())
      .def(
          "prepare",
          [](const PythonCompiledModel& model, const NamedShapes& shapes) {
            Unwrap(CallWithoutGil([&] { return model.compiled.Prepare(shapes); }));
          },
          nb::arg("shapes"));

  nb::class_<Model>(module, "Model")
      .def("__init__", Open, nb::arg("path"))
      .def_static("from_bytes", FromBytes, nb::arg("content"))
      .def_prop_ro("signatures", GetSignatureKeys)
      .def_prop_ro("metadata", GetMetadata)
      .def("inspect", Inspect, nb::arg("shapes") = nb::none(), nb::arg("options"))
      .def("compile", Compile, nb::arg("options"))
      .def("tune", TuneModel, nb::arg("output"), nb::arg("samples") = nb::tuple(),
           nb::arg("seconds_per_candidate") = 1.0, nb::arg("options"));

  module.def("check_options", [](const nb::kwargs& keywords) { ReadOptions(keywords); });
}

}  // namespace tenon::python
