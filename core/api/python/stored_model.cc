// The model's tensors, nodes and signatures as its file stores them, which Interpreter reports.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "core/api/python/arrays.h"

namespace tenon::python {
namespace {

nb::dict MapNamesToTensors(const std::vector<StoredSignature::Port>& ports) {
  nb::dict tensors;
  for (const StoredSignature::Port& port : ports) tensors[ToText(port.name)] = port.tensor;
  return tensors;
}

nb::list ListSignatures(const Model& model) {
  nb::list signatures;
  for (const StoredSignature& signature : model.DescribeSignatures()) {
    signatures.append(nb::make_tuple(ToText(signature.key), signature.subgraph, MapNamesToTensors(signature.inputs),
                                     MapNamesToTensors(signature.outputs)));
  }
  return signatures;
}

nb::list ListNodes(const StoredGraph& graph) {
  nb::list nodes;
  for (const StoredNode& node : graph.nodes) nodes.append(nb::make_tuple(ToText(node.op), node.inputs, node.outputs));
  return nodes;
}

nb::object CopyConstant(const StoredTensor& tensor) {
  return tensor.data ? CopyToArray(tensor.type, tensor.shape, *tensor.data) : nb::none();
}

}  // namespace

void BindStoredModel(nb::module_& module) {
  nb::class_<StoredTensor>(module, "StoredTensor")
      .def_prop_ro("name", [](const StoredTensor& tensor) { return ToText(tensor.name); })
      .def_prop_ro("dtype", [](const StoredTensor& tensor) { return GetNumpyType(tensor.type); })
      .def_prop_ro("type_name", [](const StoredTensor& tensor) { return ToText(NameOf(tensor.type)); })
      .def_prop_ro("shape", [](const StoredTensor& tensor) { return ToTuple(tensor.shape); })
      .def_prop_ro("signature", [](const StoredTensor& tensor) { return ToTuple(tensor.shape_signature); })
      .def_prop_ro("quantization",
                   [](const StoredTensor& tensor) {
                     return tensor.quantization != nullptr ? std::optional(*tensor.quantization) : std::nullopt;
                   })
      .def_ro("is_variable", &StoredTensor::is_variable)
      .def_prop_ro("is_constant", [](const StoredTensor& tensor) { return tensor.data.has_value(); })
      .def("copy_constant", CopyConstant);

  nb::class_<StoredGraph>(module, "StoredGraph")
      .def_ro("inputs", &StoredGraph::inputs)
      .def_ro("outputs", &StoredGraph::outputs)
      .def_prop_ro("tensor_count", [](const StoredGraph& graph) { return graph.tensors.size(); })
      .def(
          "get_tensor", [](const StoredGraph& graph, size_t index) { return &graph.tensors.at(index); },
          nb::rv_policy::reference_internal)
      .def("list_nodes", ListNodes);

  module.def("describe_signatures", ListSignatures);
  module.def("count_subgraphs", [](const Model& model) { return model.subgraph_count(); });
  // The constants point into the model.
  module.def(
      "describe_subgraph", [](const Model& model, size_t index) { return Unwrap(model.DescribeSubgraph(index)); },
      nb::keep_alive<0, 1>());
}

}  // namespace tenon::python
