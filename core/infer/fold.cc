#include "core/infer/fold.h"

#include <algorithm>
#include <numeric>

#include "core/ops/node_kernel.h"
#include "core/ops/op_def.h"

namespace tenon {
namespace {

using Role = Operand::Role;

constexpr int64_t kMaxTrackedElementCount = 64;

// Runs a node whose outputs all have constant shapes. `data` holds the bytes of each input.
Result<std::vector<SharedBytes>> Evaluate(const Graph& graph, const Node& node, std::span<const SharedBytes> data) {
  std::vector<Extents> shapes;
  shapes.reserve(node.inputs.size() + node.outputs.size());
  const auto make_view = [&]<class Byte>(TensorId id, Byte* bytes) {
    if (id == kNoTensor) return BasicTensorView<Byte>();
    const Tensor& tensor = graph.tensors[id];
    return BasicTensorView<Byte>{tensor.type, shapes.emplace_back(ToExtents(*tensor.shape)), bytes,
                                 tensor.quantization.get()};
  };
  std::vector<TensorView> inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = make_view(node.inputs[i], data[i].data());
  std::vector<MutableTensorView> outputs;
  std::vector<SharedBytes> results;
  for (const TensorId id : node.outputs) {
    MutableTensorView& output = outputs.emplace_back(make_view(id, static_cast<std::byte*>(nullptr)));
    HostBuffer block;
    TENON_TRY(block.Reserve(output.bytes()));
    output.data = block.data();
    results.emplace_back(block, output.bytes());
  }
  TENON_ASSIGN(const NodeKernel kernel, NodeKernel::Create(graph, node));
  ThreadPool this_thread;
  Workspace workspace(this_thread);
  uint64_t counter = 0;
  TENON_TRY(kernel.Run(inputs, outputs, node.resolved, workspace, counter));
  return results;
}

bool CanEvaluate(const Graph& graph, const Node& node) {
  const auto is_sized = [&](TensorId id) { return id == kNoTensor || graph.tensors[id].has_constant_shape(); };
  return node.def->effects == Effects::kNone && !node.outputs.empty() && std::ranges::all_of(node.inputs, is_sized) &&
         std::ranges::all_of(node.outputs, is_sized);
}

Result<SharedBytes> StoreIntegers(ExtentsView values, DataType type) {
  if (type == DataType::kInt64) return SharedBytes::CopyFrom(std::as_bytes(std::span(values)));
  const std::vector<int32_t> narrow(values.begin(), values.end());
  return SharedBytes::CopyFrom(std::as_bytes(std::span(narrow)));
}

}  // namespace

TensorView GetConstantView(const Tensor& constant) {
  return {constant.type, constant.stored_shape, constant.data.data(), constant.quantization.get()};
}

void SetConstant(Tensor& tensor, SharedBytes data) {
  const Extents shape = ToExtents(*tensor.shape);
  tensor.stored_shape.assign(shape.begin(), shape.end());
  tensor.data = std::move(data);
}

Result<bool> FoldConstant(Graph& graph, const Node& node, int64_t& remaining_budget) {
  if (!CanEvaluate(graph, node)) return false;
  std::vector<SharedBytes> data(node.inputs.size());
  int64_t elements_in = 0;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoTensor || GetInputOperand(node, i).role == Role::kShapeOnly) continue;
    const Tensor& input = graph.tensors[node.inputs[i]];
    if (!input.is_constant()) return false;
    data[i] = input.data;
    elements_in += ElementCount(input.stored_shape);
  }
  // Weights may be converted or rearranged, but a large FILL or TILE is better left to the run.
  constexpr int64_t kAlwaysFoldedElementCount = 1 << 16;
  int64_t elements_out = 0;
  for (const TensorId id : node.outputs) {
    elements_out += ElementCount(*graph.tensors[id].shape).value();
    if (elements_out > std::max(kAlwaysFoldedElementCount, 2 * elements_in)) return false;
  }
  if (node.def->operand_conversion != OperandConversion::kView) {
    if (elements_out > std::max(remaining_budget, kMaxTrackedElementCount)) return false;
    remaining_budget -= elements_out;
    TENON_ASSIGN(data, Evaluate(graph, node, data));
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) SetConstant(graph.tensors[node.outputs[i]], data[i]);
  return true;
}

int64_t ComputeFoldingBudget(const Graph& graph) {
  constexpr int64_t kElementsPerWeightByte = 8;
  int64_t remaining_budget = 1 << 24;
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.is_constant()) remaining_budget += kElementsPerWeightByte * static_cast<int64_t>(tensor.data.size());
  }
  return remaining_budget;
}

FoldedNodeRemover::FoldedNodeRemover(Graph& graph)
    : graph_(graph), use_counts_(graph.tensors.size()), is_folded_(graph.tensors.size()) {
  const auto add_uses = [&](const std::vector<TensorId>& tensors) {
    for (const TensorId id : tensors) {
      if (id != kNoTensor) ++use_counts_[id];
    }
  };
  for (const Node& node : graph.nodes) add_uses(node.inputs);
  for (const Composite& composite : graph.composites) add_uses(composite.inputs);
  add_uses(graph.outputs);
}

void FoldedNodeRemover::Visit(const Node& node) {
  if (node.outputs.empty() || !graph_.tensors[node.outputs[0]].is_constant()) return;
  for (const TensorId id : node.outputs) is_folded_[id] = true;
  for (const TensorId id : node.inputs) {
    if (id != kNoTensor && --use_counts_[id] == 0 && is_folded_[id]) graph_.tensors[id].data = {};
  }
}

void FoldedNodeRemover::RemoveFoldedNodes() {
  std::erase_if(graph_.nodes, [&](const Node& node) { return !node.outputs.empty() && is_folded_[node.outputs[0]]; });
}

bool IsTrackable(const Tensor& tensor) {
  return (kI32 | kI64).Contains(tensor) && tensor.has_constant_shape() &&
         ElementCount(*tensor.shape).value() <= kMaxTrackedElementCount;
}

bool FitsType(const Shape& values, DataType type) {
  return std::ranges::all_of(values, [&](const Dim& value) {
    return !value.is_undefined() && (type == DataType::kInt64 || value.value() == static_cast<int32_t>(value.value()));
  });
}

Status MakeConstant(Tensor& trackable, ExtentsView values) {
  TENON_ASSIGN(SharedBytes data, StoreIntegers(values, trackable.type));
  SetConstant(trackable, std::move(data));
  return {};
}

void TrackDataMovement(const Graph& graph, const Node& node, std::span<const InputInfo> inputs, RuleResult& result) {
  const bool is_data_movement = node.def->operand_conversion == OperandConversion::kDataMovement ||
                                node.def->operand_conversion == OperandConversion::kView;
  const auto is_trackable = [&](TensorId id) { return IsTrackable(graph.tensors[id]); };
  if (!is_data_movement || !CanEvaluate(graph, node) || !std::ranges::all_of(node.outputs, is_trackable)) return;

  // The kernel runs on indices into `values`. Index 0 holds zero, because kernels pad with zero.
  Shape values = {0};
  std::vector<SharedBytes> data(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoTensor) continue;
    const Tensor& input = graph.tensors[node.inputs[i]];
    data[i] = input.data;
    if (GetInputOperand(node, i).role != Role::kData) {
      if (!input.is_constant() && (node.def->operand_conversion != OperandConversion::kView)) return;
      continue;
    }
    if (!inputs[i].tracked) return;
    Extents positions(inputs[i].tracked->size());
    std::iota(positions.begin(), positions.end(), std::ssize(values));
    values.insert(values.end(), inputs[i].tracked->begin(), inputs[i].tracked->end());
    Result<SharedBytes> stored = StoreIntegers(positions, input.type);
    if (!stored.ok()) return;
    data[i] = *std::move(stored);
  }
  const Result<std::vector<SharedBytes>> moved = Evaluate(graph, node, data);
  if (!moved.ok()) return;  // The real evaluation reports the same error.
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (GetOutputOperand(node, i).role != Role::kData) continue;
    const Tensor& output = graph.tensors[node.outputs[i]];
    Shape tracked;
    for (int64_t k = 0; k < ElementCount(*output.shape).value(); ++k) {
      const int64_t position = GetIntegerAt({output.type, {}, (*moved)[i].data()}, k);
      if (position < 0 || position >= std::ssize(values)) return;
      tracked.push_back(values[position]);
    }
    result.outputs[i].tracked = std::move(tracked);
  }
}

}  // namespace tenon
