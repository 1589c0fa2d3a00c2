#include "core/batch/batch.h"

#include <algorithm>
#include <ranges>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/batch/schedule.h"
#include "core/graph/region.h"
#include "core/infer/bind.h"
#include "core/ops/control/control.h"
#include "core/rewrite/dead_nodes.h"

namespace tenon {
namespace {

using batching::BatchBuilder;
using batching::Layout;

// Copies the region's nodes, with only the tensors that they use.
Graph ExtractBody(const Graph& graph, const Region& region, std::vector<TensorId> inputs) {
  Graph body = {.inputs = std::move(inputs), .outputs = region.outputs};
  std::map<TensorId, TensorId> body_ids = {{kNoTensor, kNoTensor}};
  const auto renumber = [&](std::vector<TensorId>& ids) {
    for (TensorId& id : ids) {
      if (!body_ids.contains(id)) body_ids[id] = body.AddTensor(graph.tensors[id]);
      id = body_ids[id];
    }
  };
  renumber(body.inputs);
  for (const NodeId id : region.nodes) {
    Node& node = body.nodes.emplace_back(graph.nodes[id]);
    node.composite = -1;
    for (std::vector<TensorId>* ids : {&node.inputs, &node.outputs, &node.intermediates}) renumber(*ids);
  }
  renumber(body.outputs);
  return body;
}

void AddSampleLoop(BatchBuilder& builder, const Region& region) {
  const Graph& graph = builder.sample_graph();
  std::vector<int32_t> sources;
  for (const NodeId id : region.nodes) sources.append_range(graph.nodes[id].sources);
  sources.erase(std::ranges::unique(sources).begin(), sources.end());
  builder.SetSources(sources);

  std::vector<TensorId> inputs = region.inputs;
  const auto is_per_sample = [&](TensorId id) { return builder.is_per_sample(id); };
  // The loop takes its iteration count from a per-sample input, which a random operator may lack.
  if (std::ranges::none_of(inputs, is_per_sample)) inputs.push_back(builder.first_batched_input());
  const int64_t stacked_count = std::ranges::stable_partition(inputs, is_per_sample).begin() - inputs.begin();

  Node loop = MakeBuiltinNode(kSampleLoopOperator, inputs, region.outputs, std::move(sources));
  for (TensorId& id : loop.inputs | std::views::take(stacked_count)) id = builder.GetBatch(id, Layout::kStacked);
  loop.attributes.Set("stacked_input_count", stacked_count);
  loop.bodies = {std::make_shared<const Graph>(ExtractBody(graph, region, std::move(inputs)))};
  builder.AddBatchedNode(std::move(loop), Layout::kStacked);
}

// Where inference cannot tell, the file's shape decides, and each run checks it.
bool MayLeadWithOne(const Tensor& tensor) {
  if (tensor.shape && (tensor.shape->empty() || ProvablyDifferent(tensor.shape->front(), 1))) return false;
  const std::vector<int64_t>& stored = tensor.stored_signature.empty() ? tensor.stored_shape : tensor.stored_signature;
  return stored.empty() ? !tensor.shape : stored[0] == 1;
}

Result<TensorId> GetBatchedOutput(BatchBuilder& builder, TensorId id, const Port& port) {
  const Tensor& tensor = builder.sample_graph().tensors[id];
  if (tensor.shape && !tensor.shape->empty() && tensor.shape->front() == 1)
    return builder.GetBatch(id, Layout::kMerged);
  if (!builder.is_per_sample(id)) return id;
  if (!MayLeadWithOne(tensor)) {
    return MakeUnsupportedError(
        "the model cannot be batched: output {} depends on the sample, but has {}, so it has no first axis of 1 to "
        "hold the batch. Run one sample at a time, or export the model with that axis.",
        QuoteName(port.name), tensor.shape ? "shape " + ToString(*tensor.shape) : "an unknown rank");
  }
  return builder.AddOperator("SQUEEZE", {tensor.shape ? builder.GetBatch(id, Layout::kStacked) : id},
                             builder.MakeBatchTensor(id, tensor.shape.value_or(Shape())),
                             {{"squeeze_dims", std::vector<int64_t>{1}}});
}

}  // namespace

Result<Graph> BatchGraph(Graph sample_graph, std::span<const TensorId> batched_inputs, const Dim& batch_size,
                         std::span<const Port> outputs) {
  RemoveDeadNodes(sample_graph);
  const batching::Schedule schedule = batching::ScheduleNodes(sample_graph, batched_inputs);
  const Uses uses(sample_graph);
  BatchBuilder builder(sample_graph, batched_inputs, batch_size);
  for (const auto& [phase, nodes] : std::views::enumerate(schedule.phases)) {
    if (batching::IsLoopPhase(phase)) {
      AddSampleLoop(builder, MakeRegion(sample_graph, uses, nodes));
      continue;
    }
    for (const NodeId id : nodes) {
      const Node& node = sample_graph.nodes[id];
      builder.SetSources(node.sources);
      schedule.rules[id] ? schedule.rules[id](builder, node) : builder.AddSharedNode(node);
    }
  }
  std::vector<TensorId> batched_outputs;
  for (const auto& [id, port] : std::views::zip(sample_graph.outputs, outputs)) {
    const NodeId producer = uses.producer(id);
    builder.SetSources(producer == kNoNode ? std::vector<int32_t>() : sample_graph.nodes[producer].sources);
    TENON_ASSIGN(batched_outputs.emplace_back(), GetBatchedOutput(builder, id, port));
  }
  return std::move(builder).Finish(std::move(batched_outputs));
}

}  // namespace tenon
