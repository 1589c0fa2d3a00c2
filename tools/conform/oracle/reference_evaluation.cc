#include "tools/conform/oracle/reference_evaluation.h"

#include "core/ops/op_def.h"
#include "core/ops/quantization.h"
#include "tools/conform/graphs/value_or_throw.h"

namespace tenon::conform {
namespace {

const Limits& GetUnboundedLimits() {
  static const Limits kLimits = [] {
    Limits limits;
    limits.memory_bytes = SIZE_MAX;
    return limits;
  }();
  return kLimits;
}

ThreadPool& GetSingleThreadPool() {
  static ThreadPool pool(1);
  return pool;
}

}  // namespace

ReferenceEvaluation::ReferenceEvaluation(const PreparedTestGraph& test_graph, const SymbolValues& symbol_values,
                                         std::optional<uint64_t> seed)
    : test_graph_(test_graph), sizes_(test_graph.graph, GetUnboundedLimits(), GetSingleThreadPool()) {
  for (const Tensor& tensor : test_graph.graph.tensors) values_.push_back(tensor.data);
  sized_ = ResizeInputs(test_graph.spec.fixed.value_or(test_graph.spec.adjustment.Apply(symbol_values)), seed);
}

Status ReferenceEvaluation::ResizeInputs(const SymbolValues& symbol_values, std::optional<uint64_t> seed) {
  const Graph& graph = test_graph_.graph;
  Random random(seed.value_or(0));
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const TensorId id = graph.inputs[i];
    const Tensor& tensor = graph.tensors[id];
    const InputSpec& input_spec = test_graph_.input_specs[i];
    const Extents shape = EvaluateTerms(input_spec.dims, symbol_values);
    TENON_TRY(sizes_.SetShape(id, shape));
    if (input_spec.values) {
      values_[id] = StoreIntegers(tensor.type, ExtentsView(EvaluateTerms(*input_spec.values, symbol_values)));
    } else if (seed && !input_spec.is_shape_only) {
      values_[id] = StoreValues(
          tensor, shape, MakeRandomValues(tensor, shape, input_spec.range, test_graph_.spec.is_low_precision, random));
    }
    if (!input_spec.values && !input_spec.is_shape_only) description_ += ToString(ExtentsView(shape));
  }
  if (!test_graph_.spec.fixed)
    description_ += fmt::format(" (n={} h={} w={})", symbol_values.n, symbol_values.h, symbol_values.w);
  for (int stage = 0; stage < sizes_.stage_count(); ++stage) {
    for (const TensorId id : sizes_.data_read_by(stage)) {
      if (!values_[id]) return MakeInvalidInputError("the graph's sizes depend on input data");
      sizes_.SetValue(id, values_[id].data());
    }
    TENON_TRY(sizes_.Propagate(stage));
  }
  return {};
}

void ReferenceEvaluation::Replace(TensorId input, std::span<const std::byte> bytes) {
  values_[input] = ValueOrThrow(SharedBytes::CopyFrom(bytes));
}

Status ReferenceEvaluation::Evaluate() {
  TENON_TRY(sized_);
  Workspace workspace(GetSingleThreadPool());
  for (const NodeId id : test_graph_.region.nodes) {
    const Node& node = test_graph_.graph.nodes[id];
    std::vector<TensorView> inputs;
    inputs.reserve(node.inputs.size());
    for (const TensorId input : node.inputs) inputs.push_back(input == kNoTensor ? TensorView() : GetView(input));
    std::vector<MutableTensorView> outputs;
    for (const TensorId output : node.outputs) {
      HostBuffer block;
      ThrowIfError(block.Reserve(sizes_.bytes(output)));
      values_[output] = SharedBytes(block, sizes_.bytes(output));
      outputs.push_back(sizes_.View(output, block.data()));
    }
    uint64_t counter = 0;
    TENON_TRY(test_graph_.kernels[id].Run(inputs, outputs, sizes_.resolved(id), workspace, counter));
  }
  return {};
}

std::vector<float> ReferenceEvaluation::EvaluateNode(NodeId id, std::span<const std::vector<float>> inputs,
                                                     bool omits_activation) const {
  Node node = test_graph_.graph.nodes[id];
  if (node.def->operand_conversion == OperandConversion::kView) return inputs[0];
  if (omits_activation) node.attributes.Set("fused_activation_function", "NONE");
  std::vector<TensorView> views(node.inputs.size());
  for (size_t i = 0; i < views.size(); ++i) {
    if (node.inputs[i] == kNoTensor) continue;
    views[i] = GetView(node.inputs[i]);
    if (IsReal(test_graph_.graph.tensors[node.inputs[i]]) || GetInputOperand(node, i).role == Operand::Role::kBias) {
      views[i] = {DataType::kFloat32, views[i].shape, reinterpret_cast<const std::byte*>(inputs[i].data())};
    }
  }
  const Extents& shape = sizes_.shape(node.outputs[0]);
  std::vector<float> result(ElementCount(ExtentsView(shape)));
  if (result.empty()) return result;
  MutableTensorView output = {DataType::kFloat32, shape, reinterpret_cast<std::byte*>(result.data())};
  Workspace workspace(GetSingleThreadPool());
  uint64_t counter = 0;
  KernelContext context(test_graph_.graph, node, views, std::span(&output, 1), sizes_.resolved(id), workspace, counter);
  ThrowIfError(node.def->evaluate(context));
  return result;
}

std::vector<float> ReferenceEvaluation::GetDequantizedValues(TensorId id) const {
  return DequantizeToFloats(GetView(id));
}

std::vector<float> DequantizeToFloats(const TensorView& view) {
  if (view.type == DataType::kComplex64) {
    const auto* parts = reinterpret_cast<const float*>(view.data);
    return {parts, parts + 2 * view.count()};
  }
  std::vector<float> values(view.count());
  if (!values.empty()) ToFloat(view, 0, values);
  return values;
}

}  // namespace tenon::conform
