#include "core/infer/bind.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "core/base/limit_name.h"
#include "core/infer/decompose.h"
#include "core/ops/control/control.h"
#include "core/ops/custom_op.h"

namespace tenon {
namespace {

// The state that all graphs of one model share during binding.
struct BindingState {
  Result<Graph> BindGraph(const Graph& source);

  int32_t GetOrCreateHandle(const std::string& name) {
    const auto [entry, is_new] = handles.try_emplace(name, static_cast<int32_t>(variables.size()));
    if (is_new) variables.push_back(name);
    return entry->second;
  }

  Status EnterSubgraph() {
    if (++depth <= limits.subgraph_depth) return {};
    return MakeError(ErrorCode::kLimitExceeded, "subgraphs nest over {} deep. Raise {}.", depth - 1,
                     FormatLimitName("subgraph_depth"));
  }

  const OpTable& custom;
  const Limits& limits;
  const std::map<TensorId, std::vector<int64_t>>& variable_shapes;
  std::map<TensorId, VariableTensor> variable_tensors;
  std::vector<int32_t> nested_variable_tensors;
  std::vector<std::string> variables;
  std::map<std::string, int32_t> handles;
  size_t size = 0;
  int depth = 0;
};

constexpr auto kGetValueBytes = [](const auto& value) -> size_t {
  if constexpr (requires { value.size(); }) return value.size() * sizeof value[0];
  return sizeof value;
};

Result<Tensor> MakeHandleTensor(int32_t handle) {
  TENON_ASSIGN(SharedBytes data, SharedBytes::CopyFrom(std::as_bytes(std::span(&handle, 1))));
  return MakeConstantTensor("handle", DataType::kResource, {}, std::move(data));
}

Result<Tensor> MakeInitialValue(Tensor variable) {
  variable.is_variable = false;
  variable.shape = ToShape(variable.stored_shape);
  if (variable.is_constant()) return variable;
  const size_t bytes = BytesOf(variable.type, ElementCount(variable.stored_shape));
  // As in LiteRT, only int8 state starts at its zero point.
  const bool offset = variable.type == DataType::kInt8 && variable.quantization;
  HostBuffer block;
  TENON_TRY(block.Reserve(bytes));
  std::fill_n(block.data(), bytes, static_cast<std::byte>(offset ? variable.quantization->zero_points[0] : 0));
  variable.data = SharedBytes(block, bytes);
  return variable;
}

// A custom operator with a builtin's name has arbitrary options, which each accelerator would interpret differently.
// Builtin names are upper case; the names of the custom operators that Tenon implements are not.
bool HasBuiltinStyleName(const Node& node) {
  return node.is_custom && std::ranges::none_of(node.op, [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

// Plugins rely on what such an operator or composite computes, so only core may use the name.
bool IsReservedName(std::string_view name) { return name.starts_with("tenon."); }

// A plugin may look composites and operators up in one table, and would then run this composite as that operator.
bool CanLabelComposite(std::string_view name) {
  return !IsReservedName(name) && (name.contains('.') || !OpTable::Builtins().Find(name));
}

// Appends one source graph's nodes to `target`: all of a graph's, or those of a composite inside it.
class GraphInliner {
 public:
  // `ids` maps each tensor index in `source` to its index in `target`.
  GraphInliner(BindingState& binding, const Graph& source, std::vector<TensorId> ids, Graph& target,
               const Node* composite)
      : binding_(binding), source_(source), ids_(std::move(ids)), target_(target), composite_(composite) {
    for (const TensorId input : source.inputs) {
      if (source.tensors[input].is_variable) variable_inputs_.insert(input);
    }
  }

  // Returns the source's outputs, as tensors of the target.
  Result<std::vector<TensorId>> AppendNodes() {
    TENON_TRY(binding_.EnterSubgraph());
    binding_.size += binding_.depth == 1 ? source_.nodes.size() : EstimateCopyCost(source_);
    if (binding_.size > binding_.limits.nodes) {
      return MakeError(ErrorCode::kLimitExceeded, "the model has over {} nodes. Raise {}.", binding_.limits.nodes,
                       FormatLimitName("nodes"));
    }
    for (const Node& node : source_.nodes) {
      if (const Status added = AddNode(node); !added.ok()) return AddErrorContext(Describe(node), added.error());
    }
    std::vector<TensorId> outputs = source_.outputs;
    for (TensorId& output : outputs) {
      TENON_ASSIGN(output, ResolveTensor(output));
    }
    --binding_.depth;
    return outputs;
  }

 private:
  Status AddNode(const Node& stored) {
    if (stored.is_custom && IsReservedName(stored.op)) {
      return MakeUnsupportedError("operator names that begin with 'tenon.' are reserved. Rename the custom operator.");
    }
    Node node = stored;
    node.def = binding_.custom.Find(node.op);
    if (!node.def) {
      node.def = OpTable::Builtins().Find(node.op);
      if (node.def && HasBuiltinStyleName(node)) {
        return MakeUnsupportedError(
            "a custom operator with a builtin's name is not supported. Register an implementation for it, or rename "
            "it.");
      }
    }
    if (!node.def) node.def = &MakeOpaqueOp();
    if (composite_) {
      node.sources = composite_->sources;
      node.composite = composite_->composite;
    }
    for (TensorId& input : node.inputs) {
      TENON_ASSIGN(input, ResolveTensor(input));
    }
    for (TensorId& output : node.outputs) output = ids_[output];
    for (TensorId& intermediate : node.intermediates) intermediate = ids_[intermediate];
    if (node.def->effects == Effects::kControl) return AddControl(std::move(node));
    TENON_ASSIGN(std::vector<Node> parts, DecomposeNode(target_, node));
    if (!parts.empty()) return AddDecomposition(node, std::move(parts));

    const Extents states = GetStateInputs(node);
    for (const int64_t input : states) node.outputs.push_back(AddTensorVersion(node.inputs[input]));
    TENON_TRY(CheckOperands(target_, node));
    const std::vector<TensorId> updates(node.outputs.end() - std::ssize(states), node.outputs.end());
    target_.nodes.push_back(std::move(node));
    for (const auto& [state, update] : std::views::zip(states, updates))
      TENON_TRY(AssignVariableTensor(stored.inputs[state], update));
    return {};
  }

  Status AddDecomposition(const Node& original, std::vector<Node> parts) {
    for (Node& part : parts) {
      part.sources = original.sources;
      part.composite = original.composite;
      if (part.def->effects == Effects::kControl) {
        TENON_TRY(AddControl(std::move(part)));
      } else {
        TENON_TRY(CheckOperands(target_, part));
        target_.nodes.push_back(std::move(part));
      }
    }
    return {};
  }

  Status AddControl(Node node) {
    TENON_TRY(CheckOperands(target_, node));
    if (node.op == "VAR_HANDLE") {
      const std::string name =
          fmt::format("{}/{}", node.attributes.Text("container"), node.attributes.Text("shared_name"));
      TENON_ASSIGN(target_.tensors[node.outputs[0]], MakeHandleTensor(binding_.GetOrCreateHandle(name)));
      return {};
    }
    const Control control = GetControlKind(node);
    if (control != Control::kReadVariable && std::ranges::contains(node.inputs, kNoTensor)) {
      return MakeInvalidModelError("input {} is omitted, but is required",
                                   std::ranges::find(node.inputs, kNoTensor) - node.inputs.begin());
    }
    if (node.op == "STABLEHLO_COMPOSITE") return InlineComposite(std::move(node));
    if (control == Control::kCallOnce && !node.bodies.empty()) {
      node.attributes.Set("variable", binding_.GetOrCreateHandle(MakeVariableName(*node.bodies[0], kNoTensor)));
    }
    for (std::shared_ptr<const Graph>& body : node.bodies) {
      TENON_ASSIGN(Graph bound, binding_.BindGraph(*body));
      body = std::make_shared<const Graph>(std::move(bound));
    }
    target_.nodes.push_back(std::move(node));
    return {};
  }

  Status InlineComposite(Node node) {
    if (node.bodies.size() != 1 || node.bodies[0]->inputs.size() != node.inputs.size() ||
        node.bodies[0]->outputs.size() != node.outputs.size()) {
      return MakeInvalidModelError("the decomposition must be 1 subgraph with the composite's {} inputs and {} outputs",
                                   node.inputs.size(), node.outputs.size());
    }
    const Graph& body = *node.bodies[0];
    std::vector<TensorId> ids(body.tensors.size(), kNoTensor);
    for (const auto& [parameter, argument] : std::views::zip(body.inputs, node.inputs)) ids[parameter] = argument;
    const Uses uses(body);
    for (size_t i = 0; i < body.outputs.size(); ++i) {
      if (uses.producer(body.outputs[i]) != kNoNode && ids[body.outputs[i]] == kNoTensor) {
        ids[body.outputs[i]] = node.outputs[i];
      }
    }
    for (size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] == kNoTensor) ids[i] = target_.AddTensor(body.tensors[i]);
    }
    const std::string name(node.attributes.Text("composite_name"));
    if (!composite_ && CanLabelComposite(name)) {  // A nested composite is part of the outer one.
      node.composite = static_cast<int32_t>(target_.composites.size());
      target_.composites.push_back({name, node.attributes, node.inputs, node.outputs});
    }
    TENON_ASSIGN(const std::vector<TensorId> results,
                 GraphInliner(binding_, body, std::move(ids), target_, &node).AppendNodes());
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i] == node.outputs[i]) continue;
      target_.nodes.push_back(MakeBuiltinNode("IDENTITY", {results[i]}, {node.outputs[i]}, node.sources));
    }
    return {};
  }

  // Returns the target's tensor that holds the current value of `stored`. Inserts a READ_VARIABLE at a variable
  // tensor's first use.
  Result<TensorId> ResolveTensor(TensorId stored) {
    if (stored == kNoTensor) return stored;
    if (!source_.tensors[stored].is_variable || handles_.contains(stored) || variable_inputs_.contains(stored)) {
      return ids_[stored];
    }
    const int32_t handle_index = binding_.GetOrCreateHandle(MakeVariableName(source_, stored));
    TENON_ASSIGN(Tensor handle, MakeHandleTensor(handle_index));
    Tensor variable = source_.tensors[stored];
    const bool is_root = binding_.depth == 1;
    if (is_root && binding_.variable_shapes.contains(stored)) {
      const std::vector<int64_t>& shape = binding_.variable_shapes.at(stored);
      variable.stored_shape.assign(shape.begin(), shape.end());
      variable.data = {};
    }
    TENON_ASSIGN(Tensor initial_value, MakeInitialValue(std::move(variable)));
    if (is_root) {
      binding_.variable_tensors[stored] = {handle_index, initial_value};
    } else {
      binding_.nested_variable_tensors.push_back(handle_index);
    }
    handles_[stored] = target_.AddTensor(std::move(handle));
    const TensorId first = target_.AddTensor(std::move(initial_value));
    ids_[stored] = AddTensorVersion(first);
    target_.nodes.push_back(MakeBuiltinNode("READ_VARIABLE", {handles_[stored], first}, {ids_[stored]}));
    return ids_[stored];
  }

  Status AssignVariableTensor(TensorId stored, TensorId value) {
    if (!source_.tensors[stored].is_variable) return {};
    ids_[stored] = value;
    if (variable_inputs_.contains(stored)) {
      if (binding_.depth > 1) return {};  // The caller sets a subgraph's inputs at each call.
      if (!handles_.contains(stored)) TENON_TRY(AddInputVariable(stored));
    }
    target_.nodes.push_back(MakeBuiltinNode("ASSIGN_VARIABLE", {handles_.at(stored), value}, {}));
    return {};
  }

  // Creates the variable that receives the updated value of the root graph's input `stored`. The session copies it to
  // the input after a run. The input's shape may vary, so the initial value is a single element.
  Status AddInputVariable(TensorId stored) {
    const int32_t handle_index = binding_.GetOrCreateHandle(MakeVariableName(source_, stored));
    TENON_ASSIGN(Tensor handle, MakeHandleTensor(handle_index));
    handles_[stored] = target_.AddTensor(std::move(handle));
    Tensor element = source_.tensors[stored];
    element.stored_shape.clear();
    TENON_ASSIGN(Tensor initial_value, MakeInitialValue(std::move(element)));
    binding_.variable_tensors[stored] = {handle_index, std::move(initial_value)};
    return {};
  }

  TensorId AddTensorVersion(TensorId id) {
    const Tensor& previous = target_.tensors[id];
    return target_.AddTensor({.name = previous.name,
                              .type = previous.type,
                              .quantization = previous.quantization,
                              .stored_shape = previous.stored_shape});
  }

  // Subgraph names are optional and a Model's graphs never move, so the address identifies a subgraph.
  static std::string MakeVariableName(const Graph& graph, TensorId tensor) {
    return fmt::format("{}#{}", static_cast<const void*>(&graph), tensor);
  }

  BindingState& binding_;
  const Graph& source_;
  std::vector<TensorId> ids_;
  Graph& target_;
  const Node* composite_;
  std::map<TensorId, TensorId> handles_;  // Of the variable tensors that have been read.
  std::set<TensorId> variable_inputs_;    // The variable tensors that are also inputs of `source_`.
};

Result<Graph> BindingState::BindGraph(const Graph& source) {
  Graph graph = {
      .name = source.name, .tensors = source.tensors, .composites = source.composites, .inputs = source.inputs};
  graph.nodes.reserve(source.nodes.size());
  std::vector<TensorId> ids(source.tensors.size());
  std::iota(ids.begin(), ids.end(), 0);
  TENON_ASSIGN(graph.outputs, GraphInliner(*this, source, std::move(ids), graph, nullptr).AppendNodes());
  return graph;
}

}  // namespace

Result<BoundGraph> Bind(const Graph& graph, const OpTable& custom, const Limits& limits,
                        const std::map<TensorId, std::vector<int64_t>>& variable_shapes) {
  BindingState binding = {custom, limits, variable_shapes};
  TENON_ASSIGN(Graph bound, binding.BindGraph(graph));
  return BoundGraph{std::move(bound), std::move(binding.variables), std::move(binding.variable_tensors),
                    std::move(binding.nested_variable_tensors)};
}

size_t EstimateCopyCost(const Graph& graph) {
  size_t bytes = graph.name.size() + sizeof(TensorId) * (graph.inputs.size() + graph.outputs.size());
  for (const Tensor& tensor : graph.tensors) bytes += sizeof tensor + tensor.name.size();
  for (const Node& node : graph.nodes) {
    bytes += node.op.size() + sizeof(TensorId) * (node.inputs.size() + node.outputs.size() + node.intermediates.size());
    for (const auto& [name, value] : node.attributes.entries())
      bytes += name.size() + std::visit(kGetValueBytes, value);
  }
  constexpr size_t kBytesPerNode = 2048;  // An upper estimate, including the node's tensors.
  constexpr size_t kGraphOverhead = 8;
  return kGraphOverhead + std::max(graph.nodes.size(), bytes / kBytesPerNode);
}

Node MakeBuiltinNode(std::string op, std::vector<TensorId> inputs, std::vector<TensorId> outputs,
                     std::vector<int32_t> sources) {
  const OpDef* def = OpTable::Builtins().Find(op);
  return {.op = std::move(op),
          .inputs = std::move(inputs),
          .outputs = std::move(outputs),
          .sources = std::move(sources),
          .def = def};
}

}  // namespace tenon
