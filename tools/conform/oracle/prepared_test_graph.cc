#include "tools/conform/oracle/prepared_test_graph.h"

#include <cmath>

#include "core/infer/bind.h"
#include "core/infer/infer.h"
#include "core/infer/stages.h"
#include "core/ops/op_def.h"
#include "tools/conform/graphs/value_or_throw.h"
#include "tools/conform/oracle/reference_evaluation.h"

namespace tenon::conform {
namespace {

// A model may number its tensors in any order, and a partition lists its inputs and outputs in that order.
void ReverseNumbering(Graph& graph) {
  const auto renumber = [&](std::vector<TensorId>& ids) {
    for (TensorId& id : ids) id = id == kNoTensor ? id : static_cast<TensorId>(graph.tensors.size()) - 1 - id;
  };
  const auto renumber_ends = [&](auto& owner) {
    renumber(owner.inputs);
    renumber(owner.outputs);
  };
  std::ranges::reverse(graph.tensors);
  std::ranges::for_each(graph.nodes, renumber_ends);
  std::ranges::for_each(graph.composites, renumber_ends);
  renumber_ends(graph);
}

std::vector<Range> Calibrate(GraphSpec spec) {
  if (!spec.encoding->data.quantized) return {};
  spec.encoding = &GetEncoding("float32");
  spec.reverses_tensor_ids = false;
  const PreparedTestGraph floats(std::move(spec));
  ReferenceEvaluation evaluation(floats, kDefaultSize, floats.spec.seed);
  if (!evaluation.Evaluate().ok()) return {};
  std::vector<Range> ranges(floats.graph.tensors.size());
  for (TensorId id = 0; id < std::ssize(ranges); ++id) {
    if (!IsReal(floats.graph.tensors[id]) || !evaluation.GetView(id).data) continue;
    for (const float value : evaluation.GetDequantizedValues(id)) {
      if (std::isfinite(value)) ranges[id] = {std::min(ranges[id].low, value), std::max(ranges[id].high, value)};
    }
  }
  return ranges;
}

}  // namespace

PreparedTestGraph::PreparedTestGraph(GraphSpec graph_spec) : spec(std::move(graph_spec)) {
  ParsedGraph parsed = ParseGraphText(spec, Calibrate(spec));
  input_specs = std::move(parsed.input_specs);
  if (spec.reverses_tensor_ids) ReverseNumbering(parsed.graph);
  const Limits limits;
  Symbols symbols;
  graph = ValueOrThrow(InferShapes(ValueOrThrow(Bind(parsed.graph, OpTable(), limits)).graph, symbols, limits));
  AssignStages(graph);
  std::vector<NodeId> running;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    kernels.push_back(ValueOrThrow(NodeKernel::Create(graph, node)));
    if (node.folded) continue;
    running.push_back(id);
    // A recurrent cell's updated state is also an output.
    const auto states = node.outputs.end() - std::ssize(GetStateInputs(node));
    graph.outputs.insert(graph.outputs.end(), states, node.outputs.end());
  }
  region = MakeRegion(graph, Uses(graph), std::move(running));
}

std::string PreparedTestGraph::Describe() const {
  std::string text = fmt::format("{}, {}{}", spec.encoding->name, spec.fixed ? "static" : "resizable",
                                 spec.reverses_tensor_ids ? ", with its tensors numbered backwards" : "");
  for (const std::string_view statement : Split(spec.graph_text, ';')) {
    text += fmt::format("\n{}", statement.substr(statement.find_first_not_of(' ')));
  }
  for (const Tensor& tensor : graph.tensors) {
    if (!tensor.quantization) continue;
    const Quantization& quantization = *tensor.quantization;
    text += fmt::format("\n{}: {}, scale {}{}, zero point {}", tensor.name, NameOf(tensor.type), quantization.scales[0],
                        quantization.per_tensor() ? "" : " and others", quantization.zero_points[0]);
  }
  return text;
}

}  // namespace tenon::conform
