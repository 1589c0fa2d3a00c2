#include "core/session/prepared_graph.h"

#include <algorithm>
#include <ranges>

#include "core/base/text.h"
#include "core/batch/batch.h"
#include "core/infer/bind.h"
#include "core/infer/declaration_check.h"
#include "core/infer/infer.h"
#include "core/infer/stages.h"
#include "core/infer/symbol_origins.h"
#include "core/ops/control/control.h"
#include "core/ops/custom_op.h"
#include "core/rewrite/list_updates.h"
#include "core/rewrite/rewrite.h"
#include "core/rewrite/state_updates.h"
#include "core/session/share_constants.h"
#include "core/shape/bounds.h"

namespace tenon {
namespace {

Result<Signature> FindSignature(const ModelFile& file, const std::string& key) {
  std::vector<std::string> keys;
  for (const Signature& signature : file.signatures) {
    if (key.empty() ? signature.subgraph == 0 : signature.key == key) return signature;
    keys.push_back(QuoteText(signature.key));
  }
  if (key.empty()) return Signature();
  return MakeInvalidInputError("there is no signature {}. The signatures are: {}.", QuoteText(key),
                               keys.empty() ? "none" : Join(keys));
}

Status CheckVariableShapes(const Graph& graph, const ShapeOptions& options) {
  for (const auto& [id, extents] : options.variable_shapes) {
    if (id < 0 || id >= std::ssize(graph.tensors) || !graph.tensors[id].is_variable) {
      return MakeInvalidInputError("variable_shapes names tensor {}, which is not a variable tensor", id);
    }
    if (std::ranges::contains(graph.inputs, id)) {
      return MakeInvalidInputError("variable_shapes names tensor {}, which is an input. Resize the input instead.", id);
    }
    const Tensor& tensor = graph.tensors[id];
    const bool is_valid = std::cmp_less_equal(extents.size(), kMaxRank) &&
                          std::ranges::all_of(extents, [](int64_t extent) { return extent >= 0; }) &&
                          !IsTooLarge(ToShape(extents)) &&
                          FitsQuantization(ToShape(extents), tensor.quantization.get());
    if (!is_valid) {
      return MakeInvalidInputError("variable tensor {} {} cannot have shape {}; its stored shape is {}", id,
                                   QuoteText(tensor.name), ToString(ExtentsView(extents)),
                                   ToString(tensor.stored_shape));
    }
  }
  return {};
}

// Each port gets a unique name, since files may repeat names or leave them out.
std::vector<Port> MakePorts(const Graph& graph, const std::vector<TensorId>& tensors,
                            std::vector<Signature::Port> named) {
  std::vector<Port> ports;
  std::map<std::string, int> uses;
  for (const TensorId id : tensors) {
    Port& port = ports.emplace_back(Port{graph.tensors[id].name, graph.tensors[id].name, id});
    if (const auto entry = std::ranges::find(named, id, &Signature::Port::tensor); entry != named.end()) {
      port.name = entry->name;
      named.erase(entry);
    }
    while (port.name.empty() || uses[port.name]++ > 0) port.name += fmt::format("#{}", ports.size() - 1);
  }
  return ports;
}

// An output that is an input, a constant, a folded value or another output gets a copy, so that an app can bind it.
// Returns whether any did.
bool AddOutputCopies(Graph& graph) {
  const Uses uses(graph);
  std::vector<bool> is_taken(graph.tensors.size());
  const size_t node_count = graph.nodes.size();
  for (TensorId& output : graph.outputs) {
    const NodeId producer = uses.producer(output);
    const bool is_dedicated = producer != kNoNode && !graph.nodes[producer].folded && !is_taken[output];
    is_taken[output] = true;
    if (is_dedicated) continue;
    Tensor copy = graph.tensors[output];
    copy.data = {};
    const TensorId original = std::exchange(output, graph.AddTensor(std::move(copy)));
    SetShapeSources(graph.nodes.emplace_back(MakeBuiltinNode("IDENTITY", {original}, {output})), {0});
  }
  return graph.nodes.size() > node_count;
}

Status CheckStateless(const PreparedGraph& prepared_graph) {
  if (prepared_graph.variables.empty()) return {};
  return MakeUnsupportedError(
      "the model cannot be batched: it is stateful. Its variables carry values from one run to the next, so a sample "
      "has no result of its own. Give each stream of samples its own session.");
}

// Whether an error should recommend the option `batched`.
bool MayBeBatchable(const Graph& graph, const PreparedGraph& prepared_graph) {
  return prepared_graph.variables.empty() && std::ranges::all_of(graph.outputs, [&](TensorId id) {
           const Tensor& output = graph.tensors[id];
           return output.is_constant() || output.stored_shape.empty() || output.stored_shape[0] == 1;
         });
}

// Infers the shapes of the bound `graph` from the input rules, and then batches it if `options` say so.
Result<Graph> InferDeclaredShapes(Graph graph, const ShapeOptions& options, PreparedGraph& prepared_graph) {
  const InputRules& rules = prepared_graph.input_rules;
  Symbols& symbols = prepared_graph.symbols;
  const bool may_be_batchable = MayBeBatchable(graph, prepared_graph);
  rules.Declare(graph, symbols);
  TENON_ASSIGN(graph, InferShapes(std::move(graph), symbols, options.limits));
  TENON_TRY(CheckOpenedAxes(graph, rules, options.limits, may_be_batchable));
  if (!options.batched) return graph;
  TENON_ASSIGN(graph, BatchGraph(std::move(graph), rules.ListBatchedTensors(), rules.DeclareBatchSize(symbols),
                                 prepared_graph.outputs));
  return InferShapes(std::move(graph), symbols, options.limits);
}

template <class ShapeGetter>
std::vector<TensorInfo> DescribeInterfaceTensors(const Graph& graph, const std::vector<Port>& ports,
                                                 const std::vector<TensorId>& tensors, ShapeGetter get_shape) {
  std::vector<TensorInfo> infos;
  for (const auto& [port, id] : std::views::zip(ports, tensors)) {
    infos.push_back(MakeTensorInfo(graph.tensors[id], port.tensor, get_shape(id)));
    infos.back().name = port.name;
  }
  return infos;
}

std::map<std::string, int, std::less<>> IndexPorts(std::span<const Port> ports) {
  std::map<std::string, int, std::less<>> indices;
  for (const auto field : {&Port::name, &Port::tensor_name}) {
    for (int index = 0; index < std::ssize(ports); ++index) indices.try_emplace(ports[index].*field, index);
  }
  return indices;
}

}  // namespace

Result<PreparedGraph> PreparedGraph::Create(const ModelFile& file, const ShapeOptions& options,
                                            const OpTable& operators) {
  TENON_ASSIGN(const Signature signature, FindSignature(file, options.signature));
  const Graph& stored = *file.subgraphs[signature.subgraph];
  TENON_TRY(CheckVariableShapes(stored, options));
  TENON_ASSIGN(BoundGraph bound, Bind(stored, operators, options.limits, options.variable_shapes));
  std::vector<TensorId> outputs = stored.outputs;
  const std::optional<Uses> bound_uses =
      options.extra_outputs.empty() ? std::nullopt : std::optional(Uses(bound.graph));
  for (const int extra : options.extra_outputs) {
    const bool has_value = extra >= 0 && extra < std::ssize(stored.tensors) &&
                           (bound.graph.tensors[extra].is_constant() || bound_uses->producer(extra) != kNoNode ||
                            std::ranges::contains(stored.inputs, extra));
    if (!has_value)
      return MakeInvalidInputError("tensor {} cannot be an extra output: the model never gives it a value", extra);
    outputs.push_back(bound.graph.outputs.emplace_back(extra));
  }
  PreparedGraph prepared_graph = {.inputs = MakePorts(stored, stored.inputs, signature.inputs),
                                  .outputs = MakePorts(stored, outputs, signature.outputs),
                                  .variables = std::move(bound.variables),
                                  .variable_tensors = std::move(bound.variable_tensors),
                                  .nested_variable_tensors = std::move(bound.nested_variable_tensors)};
  prepared_graph.input_indices = IndexPorts(prepared_graph.inputs);
  prepared_graph.output_indices = IndexPorts(prepared_graph.outputs);
  TENON_ASSIGN(prepared_graph.input_rules, InputRules::Create(stored, prepared_graph.inputs, options.declarations));
  if (options.batched) {
    TENON_TRY(CheckStateless(prepared_graph));
    TENON_TRY(prepared_graph.input_rules.EnableBatching(stored));
  }

  ForwardVariableValues(bound.graph);
  RecognizeListUpdates(bound.graph);
  TENON_ASSIGN(Graph graph, InferDeclaredShapes(std::move(bound.graph), options, prepared_graph));
  AddInputsToSymbolOrigins(graph, prepared_graph.inputs, prepared_graph.symbols);
  Rewrite(graph);
  AssignStages(graph);
  if (AddOutputCopies(graph)) AssignStages(graph);
  PlanStateUpdates(graph);

  const Uses uses(graph);
  for (const TensorId output : graph.outputs) {
    const Node& producer = graph.nodes[uses.producer(output)];
    const size_t position = std::ranges::find(producer.outputs, output) - producer.outputs.begin();
    prepared_graph.is_sized_at_resize.push_back(
        graph.tensors[output].has_constant_shape() ||
        (producer.size_stage == 0 && !HasRunTimeShape(graph, producer, position)));
  }
  prepared_graph.graph = ShareConstants(file, std::move(graph));
  return prepared_graph;
}

Interface PreparedGraph::Describe(std::span<const Extents> input_shapes) const {
  std::map<std::string, int64_t> values;
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    const Shape declared = graph->tensors[graph->inputs[i]].shape.value_or(Shape());
    for (size_t axis = 0; axis < declared.size(); ++axis) {
      if (input_shapes[i][axis] != kUnknown) values[declared[axis].ToString()] = input_shapes[i][axis];
    }
  }
  const auto lookup = [&](const std::string& name) {
    return values.contains(name) ? std::optional<Dim>(values.at(name)) : std::nullopt;
  };
  Interface interface;
  const auto get_shape = [&](TensorId id) {
    std::optional<Shape> shape = graph->tensors[id].shape;
    for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
      // Sizes that the model will reject have no meaningful result.
      const Dim known = (*shape)[axis].Substitute(lookup);
      if (!known.is_undefined() && !ProvablyLess(known, 0)) (*shape)[axis] = known;
      for (const std::string& name : (*shape)[axis].GetSymbolNames())
        interface.symbols[name] = symbols.origins().at(name);
    }
    return shape;
  };
  interface.inputs = DescribeInterfaceTensors(*graph, inputs, graph->inputs, get_shape);
  interface.outputs = DescribeInterfaceTensors(*graph, outputs, graph->outputs, get_shape);
  return interface;
}

Interface PreparedGraph::Describe(const GraphSizes& sizes, bool has_run) const {
  std::vector<Extents> input_shapes;
  for (const TensorId input : graph->inputs) input_shapes.push_back(sizes.shape(input));
  const auto get_shape = [&](TensorId id) { return ToShape(sizes.shape(id)); };
  Interface sized = {DescribeInterfaceTensors(*graph, inputs, graph->inputs, get_shape),
                     DescribeInterfaceTensors(*graph, outputs, graph->outputs, get_shape)};
  if (has_run || !std::ranges::contains(is_sized_at_resize, false)) return sized;
  Interface partial = Describe(input_shapes);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_sized_at_resize[i]) partial.outputs[i] = std::move(sized.outputs[i]);
  }
  return partial;
}

Result<int> PreparedGraph::FindInput(std::string_view name) const {
  const auto entry = input_indices.find(name);
  return entry != input_indices.end() ? entry->second : FindPort(inputs, name, "input");
}

Result<int> PreparedGraph::FindOutput(std::string_view name) const {
  const auto entry = output_indices.find(name);
  return entry != output_indices.end() ? entry->second : FindPort(outputs, name, "output");
}

Result<std::vector<Extents>> PreparedGraph::MergeShapes(std::vector<Extents> shapes, const NamedShapes& named) const {
  for (const auto& [name, shape] : named) {
    TENON_ASSIGN(const int input, FindInput(name));
    shapes[input].assign(shape.begin(), shape.end());
  }
  return shapes;
}

OpTable MakeOpTable(const std::vector<CustomOperator>& custom_operators) {
  OpTable table;
  for (const CustomOperator& custom : custom_operators) table.Add(MakeCustomOp(custom));
  return table;
}

TensorInfo MakeTensorInfo(const Tensor& tensor, TensorId id, const std::optional<Shape>& shape) {
  TensorInfo info = {.name = tensor.name, .index = id, .type = tensor.type};
  if (tensor.quantization) info.quantization = *tensor.quantization;
  if (!shape) return info;
  info.shape.emplace();
  for (const Dim& dim : *shape) info.shape->push_back({dim.is_constant() ? dim.value() : -1, dim.ToString()});
  if (const Dim count = ElementCount(*shape); IsConstant(*shape) && !count.is_undefined()) {
    info.bytes = BytesOf(tensor.type, count.value());
  }
  return info;
}

}  // namespace tenon
