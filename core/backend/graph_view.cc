#include "core/backend/graph_view.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "core/backend/accelerator.h"
#include "core/ops/op_table.h"

namespace tenon {
namespace {

template <class T>
uint32_t GetAbiCount(const T& list) {
  return static_cast<uint32_t>(list.size());
}

TenonAttribute MakeAbiAttribute(const Attribute& attribute) {
  const auto describe = [&]<class T>(const T& value) -> TenonAttribute {
    const char* name = attribute.name.c_str();
    constexpr size_t kSize = sizeof(TenonAttribute);
    if constexpr (std::is_arithmetic_v<T>) {
      return {kSize, name, &value, std::is_integral_v<T> ? TENON_ATTRIBUTE_INTS : TENON_ATTRIBUTE_FLOATS, 1};
    } else if constexpr (std::is_same_v<T, std::string>) {
      return {kSize, name, value.c_str(), TENON_ATTRIBUTE_TEXT, GetAbiCount(value)};
    } else {
      constexpr bool kInts = std::is_integral_v<typename T::value_type>;
      return {kSize, name, value.data(), kInts ? TENON_ATTRIBUTE_INTS : TENON_ATTRIBUTE_FLOATS, GetAbiCount(value)};
    }
  };
  return std::visit(describe, attribute.value);
}

// The composites whose nodes are all in the region, and whose operands are constants or tensors of the region.
std::vector<int32_t> FindContainedComposites(const Graph& graph, const Region& region) {
  std::map<int32_t, int> members;
  for (const NodeId id : region.nodes) ++members[graph.nodes[id].composite];
  members.erase(-1);
  if (members.empty()) return {};
  for (const Node& node : graph.nodes) {
    if (const auto entry = members.find(node.composite); entry != members.end()) --entry->second;
  }
  const auto is_available = [&](TensorId id) {
    return id == kNoTensor || graph.tensors[id].is_constant() || std::ranges::binary_search(region.tensors, id);
  };
  std::vector<int32_t> contained;
  for (const auto& [index, missing] : members) {
    const Composite& composite = graph.composites[index];
    if (missing == 0 && std::ranges::all_of(composite.inputs, is_available) &&
        std::ranges::all_of(composite.outputs, is_available)) {
      contained.push_back(index);
    }
  }
  return contained;
}

}  // namespace

bool ReplacesBuiltin(const Node& node) {
  const OpDef* builtin = OpTable::Builtins().Find(node.op);
  return builtin != nullptr && builtin != node.def;
}

bool FitsAbi(const Graph& graph, const Node& node) {
  const auto fits = [&](TensorId id) {
    constexpr TypeSet kAbiTypes = kAnyType | kPackedIntegers | kPackedQuantized;
    return id == kNoTensor || (graph.tensors[id].shape && kAbiTypes.Contains(graph.tensors[id]));
  };
  return !node.folded && node.def->effects != Effects::kControl && !ReplacesBuiltin(node) &&
         std::ranges::all_of(node.inputs, fits) && std::ranges::all_of(node.outputs, fits);
}

std::span<const std::byte> GetTensorData(const TenonTensor& tensor) {
  if (!tensor.data) return {};
  const int64_t count = ElementCount(ExtentsView(tensor.dims, tensor.rank));
  return {static_cast<const std::byte*>(tensor.data), BytesOf(static_cast<DataType>(tensor.type), count)};
}

std::span<const std::byte> GetTensorData(const TenonAttribute& attribute) {
  const size_t width = attribute.kind == TENON_ATTRIBUTE_TEXT ? sizeof(char) : sizeof(int64_t);
  return {static_cast<const std::byte*>(attribute.values), attribute.count * width};
}

GraphView::GraphView(const Graph& graph, const Region& region) : nodes_(region.nodes.size()) {
  const std::vector<int32_t> contained = FindContainedComposites(graph, region);
  std::vector<TensorId> ids = region.tensors;
  for (const int32_t index : contained) {
    const Composite& composite = graph.composites[index];
    ids.append_range(composite.inputs);
    ids.append_range(composite.outputs);
  }
  std::erase(ids, kNoTensor);
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  AddTensors(graph, ids);

  composites_.resize(contained.size());
  for (size_t i = 0; i < contained.size(); ++i) {
    const Composite& composite = graph.composites[contained[i]];
    InitializeNodeEntry(composites_[i], composite.name, composite.inputs, composite.outputs, composite.attributes);
    composite_pointers_.push_back(&composites_[i].raw);
  }
  for (size_t i = 0; i < nodes_.size(); ++i) {
    NodeEntry& entry = nodes_[i];
    const Node& node = graph.nodes[entry.id = region.nodes[i]];
    InitializeNodeEntry(entry, node.op, node.inputs, node.outputs, node.attributes);
    entry.SetResolved(node.resolved);
    if (node.node_class == NodeClass::kStatic) entry.raw.flags |= TENON_NODE_STATIC;
    if (node.varies_in_run && node.node_class != NodeClass::kStatic) entry.raw.flags |= TENON_NODE_VARIES_IN_RUN;
    if (const auto found = std::ranges::lower_bound(contained, node.composite);
        found != contained.end() && *found == node.composite) {
      entry.raw.composite = static_cast<int32_t>(found - contained.begin());
    }
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      if (IsKnownWhenSized(graph, node, k)) tensors_[entry.inputs[k]].raw.flags |= TENON_TENSOR_KNOWN_WHEN_SIZED;
    }
    node_pointers_.push_back(&entry.raw);
  }
  inputs_ = GetTensorIndices(region.inputs);
  outputs_ = GetTensorIndices(region.outputs);
  raw_ = {sizeof raw_,
          tensor_pointers_.data(),
          node_pointers_.data(),
          composite_pointers_.data(),
          inputs_.data(),
          outputs_.data(),
          GetAbiCount(tensors_),
          GetAbiCount(nodes_),
          GetAbiCount(contained),
          GetAbiCount(inputs_),
          GetAbiCount(outputs_)};
}

void GraphView::AddTensors(const Graph& graph, const std::vector<TensorId>& ids) {
  std::map<std::string, int64_t> unknowns;
  tensors_.resize(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    TensorEntry& entry = tensors_[i];
    const Tensor& tensor = graph.tensors[entry.id = ids[i]];
    for (const Dim& dim : *tensor.shape) {
      entry.dims.push_back(dim.is_constant()
                               ? dim.value()
                               : unknowns.try_emplace(dim.ToString(), -1 - std::ssize(unknowns)).first->second);
    }
    entry.raw = {.struct_size = sizeof entry.raw,
                 .name = tensor.name.c_str(),
                 .type = static_cast<TenonType>(tensor.type),
                 .flags = tensor.is_constant() ? uint32_t{TENON_TENSOR_CONSTANT} : 0,
                 .dims = entry.dims.data(),
                 .rank = static_cast<int32_t>(entry.dims.size()),
                 .data = tensor.data.data()};
    // Converters leave scales on float tensors too, where they mean nothing.
    if (const Quantization* quantization = tensor.quantization.get();
        quantization && !(kF32 | kHalves).Contains(tensor)) {
      entry.raw.quantized_axis = quantization->axis;
      entry.raw.scales = quantization->scales.data();
      entry.raw.zero_points = quantization->zero_points.data();
      entry.raw.scale_count = GetAbiCount(quantization->scales);
      entry.raw.block_size = quantization->block_size;
    }
    tensor_pointers_.push_back(&entry.raw);
  }
}

void GraphView::InitializeNodeEntry(NodeEntry& entry, const std::string& op, const std::vector<TensorId>& inputs,
                                    const std::vector<TensorId>& outputs, const Attributes& attributes) const {
  entry.inputs = GetTensorIndices(inputs);
  entry.outputs = GetTensorIndices(outputs);
  for (const Attribute& attribute : attributes.entries())
    entry.attributes.entries.push_back(MakeAbiAttribute(attribute));
  entry.attributes.UpdatePointers();
  entry.raw = {.struct_size = sizeof entry.raw,
               .op = op.c_str(),
               .inputs = entry.inputs.data(),
               .outputs = entry.outputs.data(),
               .input_count = GetAbiCount(inputs),
               .output_count = GetAbiCount(outputs),
               .attributes = entry.attributes.pointers.data(),
               .attribute_count = GetAbiCount(entry.attributes.pointers),
               .composite = -1};
}

std::vector<int32_t> GraphView::GetTensorIndices(const std::vector<TensorId>& ids) const {
  std::vector<int32_t> indices(ids.size());
  std::ranges::transform(ids, indices.begin(), [&](TensorId id) {
    if (id == kNoTensor) return -1;
    return static_cast<int32_t>(std::ranges::lower_bound(tensors_, id, {}, &TensorEntry::id) - tensors_.begin());
  });
  return indices;
}

void GraphView::Size(const GraphSizes& sizes) {
  for (TensorEntry& entry : tensors_) {
    if ((entry.raw.flags & TENON_TENSOR_CONSTANT) != 0) continue;
    std::ranges::copy(sizes.shape(entry.id), entry.dims.begin());
    if ((entry.raw.flags & TENON_TENSOR_KNOWN_WHEN_SIZED) == 0) continue;
    entry.value.resize((sizes.bytes(entry.id) + kHostPadding) / sizeof(int64_t) + 1);
    entry.raw.data = std::memcpy(entry.value.data(), sizes.value(entry.id), sizes.bytes(entry.id));
  }
  for (NodeEntry& entry : nodes_) {
    if ((entry.raw.flags & TENON_NODE_STATIC) == 0) entry.SetResolved(sizes.resolved(entry.id));
  }
}

void GraphView::AttributeList::UpdatePointers() {
  pointers.clear();
  for (const TenonAttribute& entry : entries) pointers.push_back(&entry);
}

void GraphView::NodeEntry::SetResolved(std::span<const Resolved> values) {
  resolved_values.assign(values.begin(), values.end());
  resolved.entries.clear();
  for (const Resolved& each : resolved_values) {
    resolved.entries.push_back(
        {sizeof(TenonAttribute), each.name, each.values.data(), TENON_ATTRIBUTE_INTS, GetAbiCount(each.values)});
  }
  resolved.UpdatePointers();
  raw.resolved = resolved.pointers.data();
  raw.resolved_count = GetAbiCount(resolved.pointers);
}

}  // namespace tenon
