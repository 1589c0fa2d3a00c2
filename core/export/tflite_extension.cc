#include "core/export/tflite_extension.h"

#include <algorithm>
#include <numeric>

#include "core/export/lower_node.h"
#include "core/export/serialize.h"

namespace tenon::exporter {
namespace {

struct ExportedModel : TenonTfliteModel {
  flatbuffers::DetachedBuffer file;
  std::vector<int32_t> input_tensors;
  std::vector<int32_t> output_tensors;
  std::vector<uint32_t> nodes;
};

// Marks the graph's outputs, and the tensors that a node outside `nodes` reads.
std::vector<bool> FindExternalUses(plugin::Graph graph, const std::vector<uint32_t>& nodes) {
  std::vector<bool> is_used(graph.tensor_count());
  for (const int32_t output : graph.outputs()) is_used[output] = true;
  for (uint32_t index = 0; index < graph.node_count(); ++index) {
    if (std::ranges::binary_search(nodes, index)) continue;
    for (const int32_t input : graph.node(index).inputs()) {
      if (input >= 0) is_used[input] = true;
    }
  }
  return is_used;
}

std::vector<TensorIndex> FindInputs(const Model& model) {
  std::vector<TensorIndex> inputs;
  std::vector<bool> is_available(model.tensors.size());
  for (const Operator& op : model.operators) {
    for (const TensorIndex input : op.inputs) {
      if (input == kOmitted || is_available[input] || model.tensors[input].is_constant) continue;
      is_available[input] = true;
      inputs.push_back(input);
    }
    for (const TensorIndex output : op.outputs) is_available[output] = true;
  }
  return inputs;
}

std::vector<uint32_t> ReadNodeIndices(const TenonTfliteRequest& request) {
  std::vector<uint32_t> nodes(request.nodes, request.nodes + request.node_count);
  if (nodes.empty()) {
    nodes.resize(request.graph->node_count);
    std::ranges::iota(nodes, 0U);
  } else if (std::ranges::adjacent_find(nodes, std::greater_equal()) != nodes.end() ||
             nodes.back() >= request.graph->node_count) {
    throw plugin::Failure(
        TENON_INVALID_INPUT,
        fmt::format("the export's `nodes` must be ascending, and below node_count {}", request.graph->node_count));
  }
  return nodes;
}

std::unique_ptr<ExportedModel> ExportModel(const TenonTfliteRequest& request) {
  const plugin::Graph graph(*request.graph);
  const std::vector<uint32_t> nodes = ReadNodeIndices(request);
  const std::vector<bool> is_used_externally = FindExternalUses(graph, nodes);
  ModelBuilder builder(request.flags, std::max<int64_t>(request.placeholder_extent, 1));
  Model& model = builder.model();
  for (const uint32_t index : nodes) {
    try {
      for (const TensorIndex output : LowerNode(builder, graph, index)) {
        if (builder.is_disconnected() || is_used_externally[builder.tensor(output).graph_tensor]) {
          model.outputs.push_back(output);
        }
      }
    } catch (const plugin::Failure& failure) {
      ThrowUnsupported("{} (node {}): {}", graph.node(index).op(), index, failure.what());
    }
  }
  model.inputs = FindInputs(model);

  auto exported = std::make_unique<ExportedModel>();
  exported->file = SerializeModel(model);
  for (const TensorIndex input : model.inputs) exported->input_tensors.push_back(model.tensors[input].graph_tensor);
  for (const TensorIndex output : model.outputs) exported->output_tensors.push_back(model.tensors[output].graph_tensor);
  for (const Operator& op : model.operators) exported->nodes.push_back(op.graph_node);
  static_cast<TenonTfliteModel&>(*exported) = {sizeof(TenonTfliteModel),
                                               exported->file.data(),
                                               exported->file.size(),
                                               exported->input_tensors.data(),
                                               exported->output_tensors.data(),
                                               exported->nodes.data(),
                                               static_cast<uint32_t>(model.inputs.size()),
                                               static_cast<uint32_t>(model.outputs.size()),
                                               static_cast<uint32_t>(model.operators.size())};
  return exported;
}

TenonCode CheckNode(const TenonGraph* graph, uint32_t node, TenonMessage* reason) {
  return plugin::Guard(reason, [&] {
    ModelBuilder builder(TENON_TFLITE_DISCONNECTED, /*placeholder_extent=*/2);
    LowerNode(builder, plugin::Graph(*graph), node);
  });
}

TenonCode CreateModel(const TenonTfliteRequest* request, const TenonTfliteModel** model, TenonMessage* error) {
  return plugin::Guard(error, [&] { *model = ExportModel(*request).release(); });
}

void DestroyModel(const TenonTfliteModel* model) { delete static_cast<const ExportedModel*>(model); }

}  // namespace
}  // namespace tenon::exporter

const TenonTfliteExtension& tenon::GetTfliteExportApi() {
  static constexpr TenonTfliteExtension kExtension = {sizeof kExtension, exporter::CheckNode, exporter::CreateModel,
                                                      exporter::DestroyModel};
  return kExtension;
}
