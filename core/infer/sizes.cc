#include "core/infer/sizes.h"

#include <algorithm>

#include "core/base/limit_name.h"
#include "core/base/text.h"
#include "core/ops/control/control.h"
#include "core/ops/op_def.h"
#include "core/shape/bounds.h"

namespace tenon {
namespace {

// Plugins and rewrites rely on every dimension that was inferred as constant.
bool MatchesInferredShape(const Shape& inferred, ExtentsView shape) {
  return std::ranges::equal(inferred, shape,
                            [](const Dim& dim, int64_t extent) { return !dim.is_constant() || dim.value() == extent; });
}

}  // namespace

GraphSizes::GraphSizes(const Graph& graph, const Limits& limits, ThreadPool& threads)
    : graph_(graph),
      limits_(limits),
      stages_(1),
      changed_at_(graph.tensors.size()),
      resolved_(graph.nodes.size()),
      workspace_(threads) {
  shapes_.reserve(graph.tensors.size());
  for (const Tensor& tensor : graph.tensors) {
    shapes_.push_back(tensor.shape ? ToExtents(*tensor.shape) : Extents{kUnknown});
    values_.push_back(tensor.data.data());
  }
  std::vector<bool> is_folded(graph.tensors.size());
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    stages_.resize(std::max<size_t>(stages_.size(), node.run_stage + 1));
    if (node.node_class == NodeClass::kStatic && !node.folded) continue;
    Stage& stage = stages_[node.size_stage];
    stage.nodes.push_back({id});
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const TensorId input = node.inputs[i];
      const bool is_data = input != kNoTensor && !values_[input] && !is_folded[input];
      if (is_data && GetInputOperand(node, i).decides_shape) stage.data_read.push_back(input);
    }
    for (const TensorId output : node.outputs) is_folded[output] = node.folded;
  }
}

void GraphSizes::SetValue(TensorId tensor, const std::byte* value) {
  values_[tensor] = value;
  changed_at_[tensor] = ++clock_;
}

Status GraphSizes::SetShape(TensorId id, ExtentsView shape) {
  const Tensor& tensor = graph_.tensors[id];
  if ((tensor.shape && !MatchesInferredShape(*tensor.shape, shape)) ||
      (tensor.quantization && !FitsQuantization(ToShape(shape), tensor.quantization.get()))) {
    return MakeInvalidInputError("a tensor would have shape {}, but the model requires {} (tensor name: {})",
                                 ToString(shape), ToString(tensor.shape.value_or(Shape())), QuoteName(tensor.name));
  }
  if (const size_t bytes = BytesOf(tensor.type, ElementCount(shape)); bytes > limits_.memory_bytes) {
    return MakeError(ErrorCode::kLimitExceeded,
                     "a tensor of shape {} would take {} bytes, over the limit of {} (tensor name: {}). Use a smaller "
                     "input, or raise {}.",
                     ToString(shape), bytes, limits_.memory_bytes, QuoteName(tensor.name),
                     FormatLimitName("memory_bytes"));
  }
  if (std::ranges::equal(shapes_[id], shape)) return {};
  shapes_[id].assign(shape.begin(), shape.end());
  changed_at_[id] = ++clock_;
  return {};
}

Status GraphSizes::Propagate(int stage) {
  for (SizedNode& sized : stages_[stage].nodes) {
    const Node& node = graph_.nodes[sized.id];
    if (node.def->effects == Effects::kControl) {
      TENON_TRY(SizeControlOutputs(node));
      continue;
    }
    if (!IsStale(sized)) continue;
    if (node.node_class != NodeClass::kStatic) TENON_TRY(ApplyRule(sized.id));
    if (node.folded) TENON_TRY(Evaluate(sized));
    sized.sized_at = clock_;
  }
  return {};
}

Status GraphSizes::SizeControlOutputs(const Node& node) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (const int64_t source = GetShapeSource(node, i); source >= 0) {
      TENON_TRY(SetShape(node.outputs[i], shapes_[node.inputs[source]]));
    } else if (GetControlKind(node) == Control::kSampleLoop && !HasRunTimeShape(graph_, node, i)) {
      Extents shape = shapes_[node.outputs[i]];
      shape[0] = shapes_[node.inputs[0]][0];
      TENON_TRY(SetShape(node.outputs[i], shape));
    }
  }
  return {};
}

void GraphSizes::ReleaseMemory() {
  workspace_ = Workspace(workspace_.threads());
  for (Stage& stage : stages_) {
    for (SizedNode& sized : stage.nodes) {
      std::ranges::fill(sized.outputs, HostBuffer());
      sized.sized_at = 0;
    }
  }
}

bool GraphSizes::IsStale(const SizedNode& sized) const {
  const auto has_changed = [&](TensorId id) { return id != kNoTensor && changed_at_[id] > sized.sized_at; };
  return sized.sized_at == 0 || std::ranges::any_of(graph_.nodes[sized.id].inputs, has_changed);
}

std::span<const Resolved> GraphSizes::resolved(NodeId id) const {
  const Node& node = graph_.nodes[id];
  return node.node_class == NodeClass::kStatic ? node.resolved : resolved_[id];
}

Status GraphSizes::ApplyRule(NodeId id) {
  const Node& node = graph_.nodes[id];
  if (input_infos_.size() < node.inputs.size()) input_infos_.resize(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const TensorId input = node.inputs[i];
    input_infos_[i].shape.clear();
    input_infos_[i].data.reset();
    if (input == kNoTensor) continue;
    input_infos_[i].shape.assign(shapes_[input].begin(), shapes_[input].end());
    if (graph_.tensors[input].is_constant() || GetInputOperand(node, i).decides_shape) {
      input_infos_[i].data = View(input, values_[input]);
    }
  }
  TENON_TRY(ApplyShapeRule(graph_, node, std::span(input_infos_).first(node.inputs.size()), nullptr, result_));
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Status set = SetShape(node.outputs[i], ToExtents(*result_.outputs[i].shape));
    if (!set.ok()) return AddErrorContext(Describe(node), set.error());
  }
  resolved_[id] = result_.resolved;
  return {};
}

Status GraphSizes::Evaluate(SizedNode& folded) {
  const Node& node = graph_.nodes[folded.id];
  if (!folded.kernel) {
    folded.outputs.resize(node.outputs.size());
    TENON_ASSIGN(folded.kernel, NodeKernel::Create(graph_, node));
  }
  input_views_.clear();
  for (const TensorId id : node.inputs) input_views_.push_back(id == kNoTensor ? TensorView() : View(id, values_[id]));
  output_views_.clear();
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const TensorId id = node.outputs[i];
    if (const Status reserved = folded.outputs[i].Reserve(bytes(id)); !reserved.ok())
      return AddErrorContext(Describe(node), reserved.error());
    SetValue(id, folded.outputs[i].data());
    output_views_.push_back(View(id, folded.outputs[i].data()));
  }
  uint64_t counter = 0;
  return folded.kernel->Run(input_views_, output_views_, resolved(folded.id), workspace_, counter);
}

}  // namespace tenon
