#include "core/backend/accelerator.h"

#include <cstring>

#include "core/ops/op_def.h"

namespace tenon {
namespace {

Error MakeNoDeviceMemoryError() { return MakeUnsupportedError("the accelerator has no device memory"); }

}  // namespace

void Requirements::Reset(const Region& region, const GraphSizes& sizes) {
  inputs.clear();
  for (const TensorId id : region.inputs) inputs.push_back({.bytes = sizes.bytes(id)});
  outputs.clear();
  for (const TensorId id : region.outputs) outputs.push_back({.bytes = sizes.bytes(id)});
  scratch = {};
}

Extents GetDenseByteStrides(DataType type, ExtentsView shape) {
  Extents strides = DenseStrides(shape);
  for (int64_t& stride : strides) stride *= BitsOf(type) / 8;
  return strides;
}

bool IsKnownWhenSized(const Graph& graph, const Node& node, size_t input) {
  if (node.inputs[input] == kNoTensor || !GetInputOperand(node, input).decides_shape) return false;
  // The inputs of WHERE and UNIQUE can be of any size, and affect sizing only through their outputs' shapes.
  constexpr int64_t kMaxOperandElements = 64;
  const Tensor& tensor = graph.tensors[node.inputs[input]];
  return !tensor.is_constant() && tensor.has_constant_shape() &&
         ElementCount(*tensor.shape).value() <= kMaxOperandElements;
}

void WriteSizeKey(const Region& region, const GraphSizes& sizes, std::vector<int64_t>& key) {
  key.clear();
  const auto append = [&](const Extents& values) {
    key.push_back(std::ssize(values));
    key.append_range(values);
  };
  const Graph& graph = sizes.graph();
  for (const TensorId id : region.inputs) append(sizes.shape(id));
  // The rest follows from the inputs' shapes, except where a node reads values.
  for (const NodeId id : region.nodes) {
    const Node& node = graph.nodes[id];
    for (size_t i = 0; i < node.inputs.size() && node.node_class != NodeClass::kStatic; ++i) {
      const TensorId input = node.inputs[i];
      if (input == kNoTensor || graph.tensors[input].is_constant() || !GetInputOperand(node, i).decides_shape) continue;
      for (const TensorId output : node.outputs) append(sizes.shape(output));
      for (const Resolved& resolved : sizes.resolved(id)) append(resolved.values);
      if (!IsKnownWhenSized(graph, node, i)) continue;
      const size_t start = key.size();
      key.resize(start + sizes.bytes(input) / sizeof(int64_t) + 1);
      std::memcpy(&key[start], sizes.value(input), sizes.bytes(input));
    }
  }
}

Result<std::shared_ptr<void>> Context::Allocate(uint32_t, uint64_t) { return MakeNoDeviceMemoryError(); }
Status Context::Upload(const void*, const TenonBuffer&) { return MakeNoDeviceMemoryError(); }
Status Context::Download(const TenonBuffer&, void*) { return MakeNoDeviceMemoryError(); }

Status Context::Copy(const TenonBuffer& from, const TenonRegion& from_region, const TenonBuffer& to,
                     const TenonRegion& to_region) {
  // A transfer's offset must be aligned, which only that of a whole buffer is known to be.
  if (from_region.offset != 0 || to_region.offset != 0 || from_region.run_count != 1)
    return MakeUnsupportedError("the accelerator cannot copy part of a device buffer");
  HostBuffer staging;
  TENON_TRY(staging.Reserve(from_region.run_bytes));
  TenonBuffer source = from;
  TenonBuffer target = to;
  source.bytes = target.bytes = from_region.run_bytes;
  TENON_TRY(Download(source, staging.data()));
  return Upload(staging.data(), target);
}

}  // namespace tenon
