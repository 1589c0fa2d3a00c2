#include "core/isolation/graph_message.h"

#include "core/backend/graph_view.h"
#include "core/base/copy.h"

namespace tenon::isolation {
namespace {

using flatbuffers::Offset;

template <class Table, class Write>
auto WriteAll(Builder& builder, uint32_t count, Write write) {
  std::vector<Offset<Table>> tables(count);
  for (uint32_t i = 0; i < count; ++i) tables[i] = write(i);
  return builder.CreateVector(tables);
}

// As 64-bit words, which keeps values of any type aligned, and with more than `padding` zeros after them.
auto WriteWords(Builder& builder, std::span<const std::byte> bytes, size_t padding) {
  std::vector<int64_t> words((bytes.size() + padding) / sizeof(int64_t) + 1);
  CopyAll(bytes, reinterpret_cast<std::byte*>(words.data()));
  return builder.CreateVector(words);
}

Offset<wire::Tensor> WriteTensor(Builder& builder, const TenonTensor& tensor, const SharedConstant* constant) {
  const uint32_t scales = tensor.scale_count;
  return wire::CreateTensor(builder, builder.CreateString(tensor.name), tensor.type, tensor.flags,
                            builder.CreateVector(tensor.dims, tensor.rank), tensor.quantized_axis,
                            constant ? constant->address_in_child : 0,
                            tensor.data && !constant ? WriteWords(builder, GetTensorData(tensor), kHostPadding) : 0,
                            scales > 0 ? builder.CreateVector(tensor.scales, scales) : 0,
                            scales > 0 ? builder.CreateVector(tensor.zero_points, scales) : 0, tensor.block_size);
}

auto WriteAttributes(Builder& builder, const TenonAttribute* const* attributes, uint32_t count) {
  return WriteAll<wire::Attribute>(builder, count, [&](uint32_t i) {
    const TenonAttribute& attribute = *attributes[i];
    return wire::CreateAttribute(builder, builder.CreateString(attribute.name), attribute.kind, attribute.count,
                                 WriteWords(builder, GetTensorData(attribute), 0));
  });
}

auto WriteNodes(Builder& builder, const TenonNode* const* nodes, uint32_t count) {
  return WriteAll<wire::Node>(builder, count, [&](uint32_t i) {
    const TenonNode& node = *nodes[i];
    return wire::CreateNode(builder, builder.CreateString(node.op), builder.CreateVector(node.inputs, node.input_count),
                            builder.CreateVector(node.outputs, node.output_count),
                            WriteAttributes(builder, node.attributes, node.attribute_count),
                            WriteAttributes(builder, node.resolved, node.resolved_count), node.flags, node.composite);
  });
}

}  // namespace

Offset<wire::Graph> WriteGraph(Builder& builder, const TenonGraph& graph, const GraphConstants& constants) {
  const auto write_tensor = [&](uint32_t id) { return WriteTensor(builder, *graph.tensors[id], constants[id].get()); };
  return wire::CreateGraph(
      builder, WriteAll<wire::Tensor>(builder, graph.tensor_count, write_tensor),
      WriteNodes(builder, graph.nodes, graph.node_count), WriteNodes(builder, graph.composites, graph.composite_count),
      builder.CreateVector(graph.inputs, graph.input_count), builder.CreateVector(graph.outputs, graph.output_count));
}

}  // namespace tenon::isolation
