// A region in the plugin ABI's form.
#pragma once

#include <span>
#include <vector>

#include "core/graph/region.h"
#include "core/infer/sizes.h"
#include "tenon/plugin.h"

namespace tenon {

// True for an app's operator that has a builtin's name. A plugin would treat it as the builtin, with checked operands.
bool ReplacesBuiltin(const Node& node);

// Returns whether the ABI can describe the node: false if it replaces a builtin or core runs it, or if an operand is of
// unknown rank or of a type that the ABI lacks.
bool FitsAbi(const Graph& graph, const Node& node);

// The bytes behind `data` and `values`. None for a tensor that has no data.
std::span<const std::byte> GetTensorData(const TenonTensor& tensor);
std::span<const std::byte> GetTensorData(const TenonAttribute& attribute);

class GraphView {
 public:
  // Every node must fit the ABI. The graph must outlive the view.
  GraphView(const Graph& graph, const Region& region);
  GraphView(const GraphView&) = delete;
  GraphView& operator=(const GraphView&) = delete;

  const TenonGraph& raw() const { return raw_; }
  // Marks the node at that position in the region as offered.
  void Offer(size_t position) { nodes_[position].raw.flags |= TENON_NODE_OFFERED; }
  // Copies the concrete shapes, shape operands and resolved attributes into the view.
  void Size(const GraphSizes& sizes);

 private:
  struct TensorEntry {
    TenonTensor raw;
    TensorId id;
    Extents dims;
    std::vector<int64_t> value;  // Raw bytes, kept aligned.
  };
  struct AttributeList {
    void UpdatePointers();

    std::vector<TenonAttribute> entries;
    std::vector<const TenonAttribute*> pointers;
  };
  struct NodeEntry {
    void SetResolved(std::span<const Resolved> values);

    TenonNode raw;
    NodeId id;
    std::vector<int32_t> inputs;
    std::vector<int32_t> outputs;
    AttributeList attributes;
    std::vector<Resolved> resolved_values;
    AttributeList resolved;
  };

  void AddTensors(const Graph& graph, const std::vector<TensorId>& ids);
  void InitializeNodeEntry(NodeEntry& entry, const std::string& op, const std::vector<TensorId>& inputs,
                           const std::vector<TensorId>& outputs, const Attributes& attributes) const;
  std::vector<int32_t> GetTensorIndices(const std::vector<TensorId>& ids) const;

  std::vector<TensorEntry> tensors_;  // In order of id.
  std::vector<NodeEntry> nodes_;
  std::vector<NodeEntry> composites_;
  std::vector<const TenonTensor*> tensor_pointers_;
  std::vector<const TenonNode*> node_pointers_;
  std::vector<const TenonNode*> composite_pointers_;
  std::vector<int32_t> inputs_;
  std::vector<int32_t> outputs_;
  TenonGraph raw_;
};

}  // namespace tenon
