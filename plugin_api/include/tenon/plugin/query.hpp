// Answers `query` from a table of operators, and substitutes composites for their nodes.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "tenon/plugin.hpp"
#include "tenon/plugin/activation.hpp"

namespace tenon::plugin {

// Why a node is declined; nullopt if it is supported.
using UnsupportedReason = std::optional<std::string>;

// "tensor 'name'". Long names keep their end, which is the part that distinguishes them.
inline std::string DescribeTensor(Tensor tensor) {
  constexpr size_t kMaxLength = 60;
  const std::string_view name = tensor.name();
  if (name.size() <= kMaxLength) return "tensor '" + std::string(name) + "'";
  size_t start = name.size() - kMaxLength;
  while (start < name.size() && (name[start] & 0xc0) == 0x80) ++start;  // UTF-8 continuation bytes.
  return "tensor '..." + std::string(name.substr(start)) + "'";
}

// The reason to give for a tensor whose type is not `expected`, which is free text.
inline std::string DescribeTypeMismatch(Tensor tensor, std::string_view expected) {
  return DescribeTensor(tensor) + " has type " + std::string(GetTypeName(tensor.type())) +
         (tensor.is_quantized() ? " (quantized)" : "") + "; expected " + std::string(expected);
}

// An omitted operand passes this check and the next.
inline UnsupportedReason CheckType(Tensor tensor, std::initializer_list<TenonType> types) {
  if (!tensor || std::ranges::count(types, tensor.type()) > 0) return {};
  std::string expected;
  for (const TenonType type : types) expected.append(expected.empty() ? "" : " or ").append(GetTypeName(type));
  return DescribeTypeMismatch(tensor, expected);
}

inline UnsupportedReason CheckConstant(Tensor tensor) {
  if (!tensor || tensor.is_constant()) return {};
  return DescribeTensor(tensor) + " is computed at run time; expected a constant";
}

inline UnsupportedReason CheckActivationIsClamp(Node node) {
  if (FindActivationBounds(node.activation())) return {};
  return "fused activation is " + std::string(node.activation()) + "; expected NONE, RELU, RELU6 or RELU_N1_TO_1";
}

// The row of `table` whose member `op` names the node's operator, or null.
template <class Table>
const std::ranges::range_value_t<Table>* FindOperator(const Table& table, Node node) {
  const std::string_view op = node.op();
  for (const auto& row : table) {
    if (op == row.op) return &row;
  }
  return nullptr;
}

// Declines an operator that is not in `table`. Otherwise returns `check_row(row, node)`.
template <class Table, class CheckRow>
UnsupportedReason CheckOperator(const Table& table, Node node, const CheckRow& check_row) {
  if (const auto* row = FindOperator(table, node)) return check_row(*row, node);
  return "the plugin has no kernel for " + std::string(node.op());
}

// Accepts each offered node for which `get_unsupported_reason(node)` is nullopt, and declines the others. The nodes of
// a composite form one group if all are accepted and `can_fuse(composite)`; otherwise they are placed individually.
template <class GetUnsupportedReason, class CanFuse>
void QuerySupportedNodes(Graph graph, Verdicts verdicts, const GetUnsupportedReason& get_unsupported_reason,
                         const CanFuse& can_fuse) {
  std::vector<bool> is_grouped(graph.composite_count());
  for (uint32_t index = 0; index < is_grouped.size(); ++index) is_grouped[index] = can_fuse(graph.composite(index));
  std::vector<uint32_t> accepted;
  for (uint32_t index = 0; index < graph.node_count(); ++index) {
    const Node node = graph.node(index);
    if (node.is_offered()) {
      const UnsupportedReason reason = get_unsupported_reason(node);
      if (!reason) {
        accepted.push_back(index);
        continue;
      }
      verdicts.Decline(index, *reason);
    }
    if (node.composite() >= 0) is_grouped[node.composite()] = false;
  }
  for (const uint32_t index : accepted) {
    const int32_t composite = graph.node(index).composite();
    verdicts.Accept(index, composite >= 0 && is_grouped[composite] ? composite + 1 : 0);
  }
}

template <class GetUnsupportedReason>
void QuerySupportedNodes(Graph graph, Verdicts verdicts, const GetUnsupportedReason& get_unsupported_reason) {
  QuerySupportedNodes(graph, verdicts, get_unsupported_reason, [](Node) { return false; });
}

// For each composite of `partition`, the index of the node at which it can run as one operator, which is its last.
// -1 unless `can_fuse(composite)`, or if another node needs one of its inner tensors, or needs an output earlier.
template <class CanFuse>
std::vector<int32_t> FindFusedComposites(Graph partition, const CanFuse& can_fuse) {
  std::vector<int32_t> last_nodes(partition.composite_count(), -1);
  if (last_nodes.empty()) return last_nodes;
  const auto node_count = static_cast<int32_t>(partition.node_count());
  std::vector<int32_t> owners(partition.tensor_count(), -1);  // The composite that computes each tensor.
  for (int32_t index = 0; index < node_count; ++index) {
    const Node node = partition.node(index);
    if (node.composite() < 0) continue;
    last_nodes[node.composite()] = index;
    for (const int32_t output : node.outputs()) owners[output] = node.composite();
  }
  const auto record_read = [&](int32_t tensor, int32_t node_index, int32_t reading_composite) {
    const int32_t owner = tensor < 0 ? -1 : owners[tensor];
    if (owner < 0 || owner == reading_composite) return;
    const bool is_output = std::ranges::count(partition.composite(owner).outputs(), tensor) > 0;
    if (!is_output || node_index < last_nodes[owner]) last_nodes[owner] = -1;
  };
  for (int32_t index = 0; index < node_count; ++index) {
    const Node node = partition.node(index);
    for (const int32_t input : node.inputs()) record_read(input, index, node.composite());
  }
  for (const int32_t output : partition.outputs()) record_read(output, node_count, -1);
  for (uint32_t index = 0; index < last_nodes.size(); ++index) {
    if (last_nodes[index] >= 0 && !can_fuse(partition.composite(index))) last_nodes[index] = -1;
  }
  return last_nodes;
}

// Identifies a node or a composite, in a partition and in each of its sized graphs.
struct NodeIndex {
  uint32_t index;
  bool is_composite;

  Node GetNode(Graph graph) const { return is_composite ? graph.composite(index) : graph.node(index); }
};

// The partition's nodes in execution order, with each composite that FindFusedComposites selects in place of its nodes.
template <class CanFuse>
std::vector<NodeIndex> SubstituteComposites(Graph partition, const CanFuse& can_fuse) {
  const std::vector<int32_t> last_nodes = FindFusedComposites(partition, can_fuse);
  std::vector<NodeIndex> nodes;
  for (uint32_t index = 0; index < partition.node_count(); ++index) {
    const int32_t composite = partition.node(index).composite();
    if (composite < 0 || last_nodes[composite] < 0) {
      nodes.push_back({index, false});
    } else if (last_nodes[composite] == static_cast<int32_t>(index)) {
      nodes.push_back({static_cast<uint32_t>(composite), true});
    }
  }
  return nodes;
}

}  // namespace tenon::plugin
