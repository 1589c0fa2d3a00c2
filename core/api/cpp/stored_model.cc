// Converts a ModelFile to the public structs of tenon/stored_model.h.
#include "core/base/errors.h"
#include "core/graph/model_file.h"
#include "tenon/model.h"

namespace tenon {
namespace {

StoredTensor DescribeStoredTensor(const Tensor& tensor) {
  return {.name = tensor.name,
          .type = tensor.type,
          .shape = tensor.stored_shape,
          .shape_signature = tensor.stored_signature.empty() ? tensor.stored_shape : tensor.stored_signature,
          .quantization = tensor.quantization,
          .is_variable = tensor.is_variable,
          .data = tensor.is_constant() ? std::optional(tensor.data.span()) : std::nullopt};
}

}  // namespace

size_t Model::subgraph_count() const { return file_->subgraphs.size(); }

Result<StoredGraph> Model::DescribeSubgraph(size_t index) const {
  if (index >= subgraph_count()) {
    return MakeInvalidInputError("there is no subgraph {}: the model has {}", index, subgraph_count());
  }
  const Graph& graph = *file_->subgraphs[index];
  StoredGraph stored = {.inputs = graph.inputs, .outputs = graph.outputs};
  for (const Tensor& tensor : graph.tensors) stored.tensors.push_back(DescribeStoredTensor(tensor));
  for (const Node& node : graph.nodes) stored.nodes.push_back({node.op, node.inputs, node.outputs});
  return stored;
}

std::vector<StoredSignature> Model::DescribeSignatures() const {
  std::vector<StoredSignature> signatures;
  for (const Signature& signature : file_->signatures) {
    StoredSignature& stored = signatures.emplace_back(signature.key, signature.subgraph);
    for (const auto& [name, tensor] : signature.inputs) stored.inputs.push_back({name, tensor});
    for (const auto& [name, tensor] : signature.outputs) stored.outputs.push_back({name, tensor});
  }
  return signatures;
}

}  // namespace tenon
