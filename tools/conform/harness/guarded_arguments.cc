#include "tools/conform/harness/guarded_arguments.h"

#include <algorithm>

#include "core/backend/graph_view.h"
#include "core/base/copy.h"

namespace tenon::conform {
namespace {

constexpr std::byte kPoison{0xFF};

}  // namespace

const void* GuardedConstants::GetOrCreateCopy(const TenonTensor& constant) {
  const void*& copy = copies_[constant.data];
  if (copy) return copy;
  const std::span<const std::byte> data = GetTensorData(constant);
  // Every second constant is offset by one element, so that even power-of-two sizes get a minimally aligned address.
  const size_t slack = pages_.size() % 2 * BytesOf(static_cast<DataType>(constant.type), 1);
  const GuardedPages& pages = pages_.emplace_back(data.size() + kHostPadding + slack, "a constant");
  std::ranges::fill(pages.bytes(), kPoison);
  const std::span<std::byte> destination = pages.bytes().last(data.size() + kHostPadding + slack);
  CopyAll(data, destination.begin());
  pages.SetWritable(false);
  return copy = destination.data();
}

void* GuardedArguments::CopyBytes(const void* from, size_t count, size_t trailing) {
  const size_t size = AlignUp(count + trailing, alignof(int64_t));
  if (size >= free_.size()) free_ = pages_.emplace_back(size + 1, label_).bytes();
  std::byte* destination = free_.data();
  free_ = free_.subspan(size);
  std::fill_n(std::copy_n(static_cast<const std::byte*>(from), count, destination), size - count, kPoison);
  return destination;
}

void GuardedArguments::MakeReadOnly() const {
  for (const GuardedPages& pages : pages_) pages.SetWritable(false);
}

const TenonTensor* GuardedArguments::CopyTensor(TenonTensor tensor, GuardedConstants& constants) {
  static const std::string kSpecialCharacterName = "%s%n \"\\\n" + std::string(700, 'x');
  if ((tensor.flags & TENON_TENSOR_CONSTANT) != 0) {
    tensor.data = constants.GetOrCreateCopy(tensor);
  } else if (tensor.data) {
    tensor.data = CopyBytes(tensor.data, GetTensorData(tensor).size(), kHostPadding);
  }
  tensor.name = CopyText(host_mode_ == HostMode::kNewerVersion ? kSpecialCharacterName.c_str() : tensor.name);
  tensor.dims = CopyArray(tensor.dims, tensor.rank);
  if (tensor.scale_count > 0) {
    tensor.scales = CopyArray(tensor.scales, tensor.scale_count);
    tensor.zero_points = CopyArray(tensor.zero_points, tensor.scale_count);
  }
  return CopyStruct(tensor);
}

const TenonAttribute* const* GuardedArguments::CopyAttributes(const TenonAttribute* const* attributes, size_t count) {
  return CopyList(count, [&](size_t i) {
    TenonAttribute attribute = *attributes[host_mode_ == HostMode::kNewerVersion ? count - 1 - i : i];
    const size_t terminator = attribute.kind == TENON_ATTRIBUTE_TEXT ? 1 : 0;
    attribute.values = CopyBytes(attribute.values, GetTensorData(attribute).size() + terminator, 0);
    attribute.name = CopyText(attribute.name);
    return CopyStruct(attribute);
  });
}

const TenonNode* GuardedArguments::CopyNode(TenonNode node) {
  node.op = CopyText(node.op);
  node.inputs = CopyArray(node.inputs, node.input_count);
  node.outputs = CopyArray(node.outputs, node.output_count);
  node.attributes = CopyAttributes(node.attributes, node.attribute_count);
  node.resolved = CopyAttributes(node.resolved, node.resolved_count);
  return CopyStruct(node);
}

const TenonGraph* GuardedArguments::CopyGraph(const TenonGraph& graph, GuardedConstants& constants) {
  TenonGraph copy = graph;
  copy.tensors = CopyList(graph.tensor_count, [&](size_t i) { return CopyTensor(*graph.tensors[i], constants); });
  copy.nodes = CopyList(graph.node_count, [&](size_t i) { return CopyNode(*graph.nodes[i]); });
  copy.composites = CopyList(graph.composite_count, [&](size_t i) { return CopyNode(*graph.composites[i]); });
  copy.inputs = CopyArray(graph.inputs, graph.input_count);
  copy.outputs = CopyArray(graph.outputs, graph.output_count);
  const TenonGraph* graph_copy = CopyStruct(copy);
  MakeReadOnly();
  return graph_copy;
}

}  // namespace tenon::conform
