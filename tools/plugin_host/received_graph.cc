#include "tools/plugin_host/received_graph.h"

namespace tenon::isolation {
namespace {

template <class T>
const T* GetDataOrNull(const flatbuffers::Vector<T>* list) {
  return list ? list->data() : nullptr;
}

TenonTensor MakeAbiTensor(const wire::Tensor& tensor) {
  return {.struct_size = sizeof(TenonTensor),
          .name = tensor.name()->c_str(),
          .type = tensor.type(),
          .flags = tensor.flags(),
          .dims = tensor.dims()->data(),
          .rank = static_cast<int32_t>(tensor.dims()->size()),
          .quantized_axis = tensor.quantized_axis(),
          .data = tensor.value() ? tensor.value()->data() : FromHandle<const void>(tensor.constant()),
          .scales = GetDataOrNull(tensor.scales()),
          .zero_points = GetDataOrNull(tensor.zero_points()),
          .scale_count = tensor.scales() ? tensor.scales()->size() : 0,
          .block_size = tensor.block_size()};
}

TenonAttribute MakeAbiAttribute(const wire::Attribute& attribute) {
  return {sizeof(TenonAttribute), attribute.name()->c_str(), attribute.values()->data(), attribute.kind(),
          attribute.count()};
}

}  // namespace

template <class Struct>
template <class Tables, class Convert>
const Struct* const* ReceivedGraph::Lists<Struct>::Add(const Tables& tables, Convert convert) {
  std::vector<const Struct*>& list = pointers.emplace_back();
  for (const auto* table : tables) list.push_back(&structs.emplace_back(convert(*table)));
  return list.data();
}

ReceivedGraph::ReceivedGraph(const wire::Graph& graph) {
  const auto abi_node = [this](const wire::Node& node) {
    return TenonNode{.struct_size = sizeof(TenonNode),
                     .op = node.op()->c_str(),
                     .inputs = node.inputs()->data(),
                     .outputs = node.outputs()->data(),
                     .input_count = node.inputs()->size(),
                     .output_count = node.outputs()->size(),
                     .attributes = attributes_.Add(*node.attributes(), MakeAbiAttribute),
                     .resolved = attributes_.Add(*node.resolved(), MakeAbiAttribute),
                     .attribute_count = node.attributes()->size(),
                     .resolved_count = node.resolved()->size(),
                     .flags = node.flags(),
                     .composite = node.composite()};
  };
  raw_ = {.struct_size = sizeof raw_,
          .tensors = tensors_.Add(*graph.tensors(), MakeAbiTensor),
          .nodes = nodes_.Add(*graph.nodes(), abi_node),
          .composites = nodes_.Add(*graph.composites(), abi_node),
          .inputs = graph.inputs()->data(),
          .outputs = graph.outputs()->data(),
          .tensor_count = graph.tensors()->size(),
          .node_count = graph.nodes()->size(),
          .composite_count = graph.composites()->size(),
          .input_count = graph.inputs()->size(),
          .output_count = graph.outputs()->size()};
}

}  // namespace tenon::isolation
