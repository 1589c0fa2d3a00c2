#include "core/infer/stages.h"

#include <algorithm>
#include <map>

#include "core/infer/fold.h"
#include "core/ops/control/control.h"
#include "core/ops/op_def.h"

namespace tenon {
namespace {

// Calls `visit(tensor, operand)` for each input that is not omitted.
template <class Visit>
void ForEachInput(const Node& node, Visit visit) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != kNoTensor) visit(node.inputs[i], GetInputOperand(node, i));
  }
}

bool ReadsValues(const Operand& operand) { return operand.role != Operand::Role::kShapeOnly; }

// Which tensors follow from constants and sizes alone.
std::vector<bool> FindSizeDerived(const Graph& graph) {
  std::vector<bool> derived(graph.tensors.size());
  for (size_t id = 0; id < derived.size(); ++id) derived[id] = graph.tensors[id].is_constant();
  for (const Node& node : graph.nodes) {
    bool from_sizes = node.def->effects == Effects::kNone;
    ForEachInput(node,
                 [&](TensorId id, const Operand& operand) { from_sizes &= derived[id] || !ReadsValues(operand); });
    for (const TensorId output : node.outputs) derived[output] = from_sizes;
  }
  return derived;
}

// Shape operands must be evaluated during sizing. Integer and small tensors are too, which removes them from every run;
// large computations stay on the accelerators.
void MarkFolded(Graph& graph, const std::vector<bool>& size_derived) {
  std::vector<bool> needed(graph.tensors.size());
  const auto is_worth_folding = [&](TensorId id) {
    constexpr int64_t kMaxSmallElementCount = 4096;
    const Tensor& tensor = graph.tensors[id];
    const bool is_small = tensor.has_constant_shape() && ElementCount(*tensor.shape).value() <= kMaxSmallElementCount;
    return size_derived[id] && (needed[id] || is_small || kIntegers.Contains(tensor));
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    // Folding a node of a composite, such as a slice of a rotary table, would split the composite.
    node->folded = std::ranges::any_of(
        node->outputs, [&](TensorId id) { return is_worth_folding(id) && (node->composite < 0 || needed[id]); });
    ForEachInput(*node, [&](TensorId id, const Operand& operand) {
      if (operand.decides_shape || (node->folded && ReadsValues(operand))) needed[id] = true;
    });
  }
}

bool AccessesVariables(const Node& node) {
  const Control control = GetControlKind(node);
  if (control == Control::kReadVariable || control == Control::kAssignVariable) return true;
  return control != Control::kNone && std::ranges::any_of(node.bodies, [](const auto& body) {
           return std::ranges::any_of(body->nodes, AccessesVariables);
         });
}

// Accesses to one variable keep the file's order. A node that may access any variable is a barrier for all of them.
void OrderVariableUses(Graph& graph) {
  std::map<int64_t, NodeId> last_uses;
  NodeId last_barrier = kNoNode;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    Node& node = graph.nodes[id];
    if (!AccessesVariables(node)) continue;
    if (last_barrier != kNoNode) node.after.push_back(last_barrier);
    const Tensor* handle = node.bodies.empty() ? &graph.tensors[node.inputs[0]] : nullptr;
    if (handle && handle->is_constant() && ElementCount(handle->stored_shape) == 1) {
      const auto [last, is_first] = last_uses.try_emplace(GetIntegerAt(GetConstantView(*handle), 0), id);
      if (!is_first) node.after.push_back(std::exchange(last->second, id));
      continue;
    }
    for (const auto& use : std::exchange(last_uses, {})) node.after.push_back(use.second);
    last_barrier = id;
  }
}

struct TensorStages {
  int sized = 0;        // The stage whose sizing gives its shape.
  int written = 0;      // The stage that computes it.
  int readable = 0;     // The first stage whose sizing can read its values.
  bool varies = false;  // Its shape can change within a run.
};

std::vector<TensorStages> InitializeTensorStages(const Graph& graph) {
  const auto comes_from_run = [](const Dim& dim) {
    return std::ranges::any_of(dim.GetSymbolNames(), [](const std::string& name) { return name.starts_with('?'); });
  };
  std::vector<TensorStages> tensor_stages(graph.tensors.size());
  for (const TensorId id : graph.inputs) {
    const Tensor& input = graph.tensors[id];
    tensor_stages[id] = {.readable = input.is_constant() ? 0 : 1,
                         .varies = !input.shape || std::ranges::any_of(*input.shape, comes_from_run)};
  }
  return tensor_stages;
}

void StageNode(Graph& graph, Node& node, const std::vector<bool>& size_derived,
               std::vector<TensorStages>& tensor_stages) {
  bool is_static = true;
  bool is_data_dependent = false;
  ForEachInput(node, [&](TensorId id, const Operand& operand) {
    const bool read_by_sizing = operand.decides_shape || (node.folded && ReadsValues(operand));
    node.size_stage =
        std::max({node.size_stage, tensor_stages[id].sized, read_by_sizing ? tensor_stages[id].readable : 0});
    node.run_stage = std::max(node.run_stage, node.folded ? 0 : tensor_stages[id].written);
    node.varies_in_run |= tensor_stages[id].varies || (read_by_sizing && tensor_stages[id].readable > 0);
    is_static &= graph.tensors[id].has_constant_shape() && (!operand.decides_shape || graph.tensors[id].is_constant());
    is_data_dependent |= operand.decides_shape && !size_derived[id];
  });
  for (const NodeId earlier : node.after) node.run_stage = std::max(node.run_stage, graph.nodes[earlier].run_stage);
  node.run_stage = std::max(node.run_stage, node.size_stage);

  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const bool by_running = HasRunTimeShape(graph, node, i);
    const bool is_fixed = graph.tensors[node.outputs[i]].has_constant_shape();
    const int sized = by_running ? node.run_stage + 1 : node.size_stage;
    tensor_stages[node.outputs[i]] = {.sized = is_fixed ? 0 : sized,
                                      .written = node.run_stage,
                                      .readable = node.folded ? node.size_stage : node.run_stage + 1,
                                      .varies = (by_running || node.varies_in_run) && (!is_fixed || node.folded)};
    is_static &= is_fixed;
    is_data_dependent |= by_running;
  }
  if (is_data_dependent) {
    node.node_class = NodeClass::kDataDependent;
  } else {
    node.node_class = is_static ? NodeClass::kStatic : NodeClass::kResizable;
  }
}

// A composite can be run whole only if one partition can hold all of it.
void UnmarkSplitComposites(Graph& graph) {
  std::vector<int> stages(graph.composites.size(), -1);
  std::vector<bool> is_split(graph.composites.size());
  for (const Node& node : graph.nodes) {
    if (node.composite < 0) continue;
    const int earlier = std::exchange(stages[node.composite], node.run_stage);
    if (node.folded || GetControlKind(node) != Control::kNone || (earlier >= 0 && earlier != node.run_stage)) {
      is_split[node.composite] = true;
    }
  }
  for (Node& node : graph.nodes) {
    if (node.composite >= 0 && is_split[node.composite]) node.composite = -1;
  }
}

}  // namespace

void PropagateStages(Graph& graph) {
  const std::vector<bool> size_derived = FindSizeDerived(graph);
  std::vector<TensorStages> tensor_stages = InitializeTensorStages(graph);
  for (Node& node : graph.nodes) StageNode(graph, node, size_derived, tensor_stages);
  UnmarkSplitComposites(graph);
}

void AssignStages(Graph& graph) {
  for (Node& node : graph.nodes) {
    node.size_stage = node.run_stage = 0;
    node.varies_in_run = false;
    node.after.clear();
  }
  MarkFolded(graph, FindSizeDerived(graph));
  OrderVariableUses(graph);
  PropagateStages(graph);
  for (Node& node : graph.nodes) TransformBodies(node, AssignStages);
}

}  // namespace tenon
