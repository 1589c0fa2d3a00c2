#include "core/rewrite/state_updates.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/infer/fold.h"
#include "core/infer/stages.h"
#include "core/ops/control/control.h"
#include "core/ops/in_place.h"
#include "core/ops/op_def.h"

namespace tenon {
namespace {

constexpr const char* kVariableAccessAttribute = "tenon.variable_access";

std::optional<int64_t> FindConstantHandle(const Graph& graph, const Node& access) {
  const Tensor& handle = graph.tensors[access.inputs[0]];
  if (!handle.is_constant() || ElementCount(handle.stored_shape) != 1) return std::nullopt;
  return GetIntegerAt(GetConstantView(handle), 0);
}

bool HaveSameEncoding(const Tensor& a, const Tensor& b) {
  if (a.type != b.type || !a.quantization != !b.quantization) return false;
  return !a.quantization || *a.quantization == *b.quantization;
}

// At this point, `after` holds only the order of variable accesses.
void MarkVariableAccesses(Graph& graph) {
  std::multimap<NodeId, NodeId> next_accesses;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    for (const NodeId earlier : graph.nodes[id].after) next_accesses.emplace(earlier, id);
  }
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    Node& read = graph.nodes[id];
    if (GetControlKind(read) != Control::kReadVariable) continue;
    const size_t next_count = next_accesses.count(id);
    VariableAccess access = next_count == 0 ? VariableAccess::kBorrow : VariableAccess::kCopy;
    if (next_count == 1) {
      const NodeId next_id = next_accesses.find(id)->second;
      const Node& next = graph.nodes[next_id];
      const bool is_last_assignment =
          GetControlKind(next) == Control::kAssignVariable && !next_accesses.contains(next_id);
      if (is_last_assignment &&
          (next.inputs[0] == read.inputs[0] || (FindConstantHandle(graph, read) && FindConstantHandle(graph, next))))
        access = VariableAccess::kUpdate;
    }
    read.attributes.Set(kVariableAccessAttribute, static_cast<int64_t>(access));
  }
}

// Returns, for each node that updates state, the other nodes that read the value which it overwrites.
std::map<NodeId, std::vector<NodeId>> FindOldValueReaders(const Graph& graph) {
  const Uses uses(graph);
  // By tensor: the one that it is a view of, or itself; and whether it derives from an input or a variable by updates.
  std::vector<TensorId> originals(std::from_range, std::views::iota(0, static_cast<int>(graph.tensors.size())));
  std::vector<bool> is_state(graph.tensors.size());
  for (const TensorId input : graph.inputs) is_state[input] = true;
  std::vector<NodeId> composite_ends(graph.composites.size());
  std::map<TensorId, std::vector<NodeId>> readers;  // By original.
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (node.composite >= 0) composite_ends[node.composite] = id;
    if (node.folded) continue;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const TensorId source = FindUpdatedOrViewedTensor(graph, node, i);
      is_state[node.outputs[i]] =
          source != kNoTensor ? is_state[source] : GetControlKind(node) == Control::kReadVariable;
    }
    if (node.def->operand_conversion == OperandConversion::kView) {
      originals[node.outputs[0]] = originals[node.inputs[0]];
      continue;
    }
    for (const TensorId input : node.inputs) {
      if (input != kNoTensor && is_state[input]) readers[originals[input]].push_back(id);
    }
  }

  std::vector<TensorId> results = graph.outputs;
  for (const Node& node : graph.nodes) {
    if (GetControlKind(node) == Control::kAssignVariable) results.push_back(node.inputs[1]);
  }
  std::map<NodeId, std::vector<NodeId>> old_value_readers;
  for (const TensorId result : results) {
    for (TensorId tensor = originals[result]; is_state[tensor] && uses.producer(tensor) != kNoNode;) {
      const NodeId id = uses.producer(tensor);
      const Node& node = graph.nodes[id];
      const TensorId updated =
          FindUpdatedTensor(graph, node, std::ranges::find(node.outputs, tensor) - node.outputs.begin());
      if (updated == kNoTensor) break;
      tensor = originals[updated];
      // Only one update can take over a value's memory.
      const auto entry = readers.extract(tensor);
      if (!entry) break;
      for (const NodeId reader : entry.mapped()) {
        // A plugin may run a composite as one step, where its last node is.
        const int32_t composite = graph.nodes[reader].composite;
        const NodeId last = composite < 0 || composite == node.composite ? reader : composite_ends[composite];
        if (reader != id) old_value_readers[id].push_back(last);
      }
    }
  }
  return old_value_readers;
}

// Returns a topological order that is the graph's own, except that each node waits for its `preferred_predecessors`
// for as long as any other node can run.
std::vector<NodeId> OrderNodes(const Graph& graph,
                               const std::map<NodeId, std::vector<NodeId>>& preferred_predecessors) {
  struct Vertex {
    std::vector<std::pair<NodeId, bool>> successors;  // Each with whether the edge is required.
    int required_count = 0;                           // Of the predecessors that have not been ordered.
    int preferred_count = 0;
    bool is_ordered = false;
  };
  const Uses uses(graph);
  std::vector<Vertex> vertices(graph.nodes.size());
  const auto add_edge = [&](NodeId from, NodeId to, bool is_required) {
    if (from == kNoNode) return;
    vertices[from].successors.emplace_back(to, is_required);
    ++(is_required ? vertices[to].required_count : vertices[to].preferred_count);
  };
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    for (const NodeId earlier : graph.nodes[id].after) add_edge(earlier, id, true);
    for (const TensorId input : graph.nodes[id].inputs) {
      if (input != kNoTensor) add_edge(uses.producer(input), id, true);
    }
  }
  for (const auto& [id, predecessors] : preferred_predecessors) {
    for (const NodeId earlier : predecessors) add_edge(earlier, id, false);
  }

  std::set<std::pair<bool, NodeId>> ready;  // Those that still have a preferred predecessor sort last.
  const auto update_ready = [&](NodeId id) {
    if (vertices[id].is_ordered || vertices[id].required_count > 0) return;
    ready.erase({true, id});
    ready.emplace(vertices[id].preferred_count > 0, id);
  };
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) update_ready(id);
  std::vector<NodeId> order;
  while (!ready.empty()) {
    Vertex& vertex = vertices[order.emplace_back(ready.extract(ready.begin()).value().second)];
    vertex.is_ordered = true;
    for (const auto [successor, is_required] : vertex.successors) {
      --(is_required ? vertices[successor].required_count : vertices[successor].preferred_count);
      update_ready(successor);
    }
  }
  return order;
}

void OrderReadersBeforeUpdates(Graph& graph) {
  const std::map<NodeId, std::vector<NodeId>> readers = FindOldValueReaders(graph);
  if (readers.empty()) return;
  const std::vector<NodeId> order = OrderNodes(graph, readers);
  std::vector<NodeId> new_ids(order.size());
  for (NodeId id = 0; id < std::ssize(order); ++id) new_ids[order[id]] = id;
  for (const auto& [update, its_readers] : readers) {
    if (std::ranges::all_of(its_readers, [&](NodeId reader) { return new_ids[reader] < new_ids[update]; }))
      graph.nodes[update].after.append_range(its_readers);
  }
  std::vector<Node> nodes;
  nodes.reserve(order.size());
  for (const NodeId id : order) {
    for (NodeId& earlier : nodes.emplace_back(std::move(graph.nodes[id])).after) earlier = new_ids[earlier];
  }
  graph.nodes = std::move(nodes);
  PropagateStages(graph);  // A reader such as `cache[:position]` is in a later stage.
}

}  // namespace

void ForwardVariableValues(Graph& graph) {
  struct KnownValue {
    TensorId tensor;
    NodeId unread_assignment = kNoNode;
  };
  std::map<int64_t, KnownValue> values;  // By handle.
  std::map<TensorId, TensorId> replacements;
  std::vector<bool> is_removed(graph.nodes.size());
  const auto replace = [&](std::vector<TensorId>& tensors) {
    for (TensorId& id : tensors) {
      if (const auto entry = replacements.find(id); entry != replacements.end()) id = entry->second;
    }
  };
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    Node& node = graph.nodes[id];
    replace(node.inputs);
    TransformBodies(node, ForwardVariableValues);
    const Control control = GetControlKind(node);
    if (control == Control::kNone || control == Control::kIdentity) continue;
    const bool is_access = control == Control::kReadVariable || control == Control::kAssignVariable;
    const std::optional<int64_t> handle = is_access ? FindConstantHandle(graph, node) : std::nullopt;
    if (!handle) {
      values.clear();
      continue;
    }
    const auto known = values.find(*handle);
    if (control == Control::kAssignVariable) {
      if (known != values.end() && known->second.unread_assignment != kNoNode)
        is_removed[known->second.unread_assignment] = true;
      values[*handle] = {node.inputs[1], id};
    } else if (known != values.end() && node.composite < 0 &&
               HaveSameEncoding(graph.tensors[known->second.tensor], graph.tensors[node.outputs[0]]) &&
               !std::ranges::contains(graph.outputs, node.outputs[0])) {
      replacements[node.outputs[0]] = known->second.tensor;
      is_removed[id] = true;
    } else {
      values[*handle] = {node.outputs[0]};
    }
  }
  for (Composite& composite : graph.composites) replace(composite.inputs);
  std::erase_if(graph.nodes, [&](const Node& node) { return is_removed[&node - graph.nodes.data()]; });
}

void PlanStateUpdates(Graph& graph) {
  MarkVariableAccesses(graph);
  OrderReadersBeforeUpdates(graph);
  for (Node& node : graph.nodes) TransformBodies(node, PlanStateUpdates);
}

VariableAccess GetVariableAccess(const Node& node) {
  if (GetControlKind(node) != Control::kReadVariable) return VariableAccess::kCopy;
  return static_cast<VariableAccess>(node.attributes.Int(kVariableAccessAttribute));
}

}  // namespace tenon
