#include "core/ops/node_kernel.h"

#include <algorithm>

#include "core/ops/in_place.h"
#include "core/ops/op_def.h"
#include "core/ops/quantization.h"

namespace tenon {
namespace {

using Role = Operand::Role;

constexpr int64_t kConversionChunk = 4096;  // Whole bytes of every packed type.

bool IsConvertibleOperand(const Operand& operand) {
  return operand.role != Role::kTyped && operand.role != Role::kShapeOnly;
}

const Tensor* FindFirstInput(const Graph& graph, const Node& node, Role role) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != kNoTensor && GetInputOperand(node, i).role == role) return &graph.tensors[node.inputs[i]];
  }
  return nullptr;
}

bool NeedsConversion(const Graph& graph, const Node& node) {
  const OperandConversion operand_conversion = node.def->operand_conversion;
  const bool orders_quantized =
      operand_conversion == OperandConversion::kOrderPreserving && kQuantized.Contains(graph.tensors[node.inputs[0]]);
  if (orders_quantized || operand_conversion == OperandConversion::kDataMovement)
    return !SharesQuantization(graph, node);
  return ComputesInFloat(operand_conversion);
}

bool CanUseLookupTable(const Graph& graph, const Node& node) {
  const auto holds_bytes = [&](TensorId id) {
    const Tensor& tensor = graph.tensors[id];
    return BitsOf(tensor.type) == 8 && kQuantized.Contains(tensor) && tensor.quantization->per_tensor() &&
           !tensor.is_constant();
  };
  return node.def->operand_conversion == OperandConversion::kLookupTable && holds_bytes(node.inputs[0]) &&
         holds_bytes(node.outputs[0]);
}

void ApplyLookupTable(const std::byte* table, const TensorView& input, std::byte* output, ThreadPool& threads) {
  threads.ForRanges(input.count(), 1, [&](int64_t begin, int64_t end) {
    std::transform(input.data + begin, input.data + end, output + begin,
                   [table](std::byte value) { return table[std::to_integer<size_t>(value)]; });
  });
}

// The scale is input scale times weight scale. As in LiteRT, stored bias scales, which may be wrong, are ignored.
Result<std::shared_ptr<const Quantization>> DeriveBiasQuantization(const Graph& graph, const Node& node) {
  const Tensor* input = FindFirstInput(graph, node, Role::kData);
  const Tensor* weights = FindFirstInput(graph, node, Role::kFloat);
  if (!input || !weights || !input->quantization || !weights->quantization || weights->quantization->block_size > 0) {
    return MakeInvalidModelError(
        "an integer bias requires a quantized input and quantized weights (per tensor or per channel)");
  }
  Quantization product = {.scales = weights->quantization->scales, .block_size = 1};
  for (float& scale : product.scales) scale *= input->quantization->scales[0];
  product.zero_points.resize(product.scales.size());
  return std::make_shared<const Quantization>(std::move(product));
}

template <class Convert>
void ForEachConversionChunk(ThreadPool& threads, int64_t count, const Convert& convert) {
  threads.ForRanges((count + kConversionChunk - 1) / kConversionChunk, kConversionChunk,
                    [&](int64_t begin, int64_t end) {
                      const int64_t first = begin * kConversionChunk;
                      convert(first, std::min(count, end * kConversionChunk) - first);
                    });
}

}  // namespace

bool SharesQuantization(const Graph& graph, const Node& node) {
  std::vector<const Tensor*> moved;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != kNoTensor && IsConvertibleOperand(GetInputOperand(node, i)))
      moved.push_back(&graph.tensors[node.inputs[i]]);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (IsConvertibleOperand(GetOutputOperand(node, i))) moved.push_back(&graph.tensors[node.outputs[i]]);
  }
  if (std::ranges::any_of(moved, [](const Tensor* tensor) { return BitsOf(tensor->type) < 8; })) return false;
  const auto is_quantized = [](const Tensor* tensor) { return kQuantized.Contains(*tensor); };
  if (!std::ranges::all_of(moved, is_quantized)) return true;
  return std::ranges::all_of(moved, [&](const Tensor* tensor) {
    return tensor->quantization->per_tensor() && *tensor->quantization == *moved[0]->quantization;
  });
}

Result<NodeKernel> NodeKernel::Create(const Graph& graph, const Node& node) {
  NodeKernel kernel(graph, node);
  kernel.is_view_ = node.def->operand_conversion == OperandConversion::kView;
  if (NeedsConversion(graph, node)) {
    if (const Status planned = kernel.PlanConversions(); !planned.ok())
      return AddErrorContext(Describe(node), planned.error());
  }
  if (CanUseLookupTable(graph, node)) TENON_TRY(kernel.FillLookupTable());
  return kernel;
}

// Runs the kernel once on every value that the input can have.
Status NodeKernel::FillLookupTable() {
  const Extents shape = {256};
  std::vector<std::byte> values(shape[0]);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<std::byte>(i);
  lookup_table_.resize(values.size());
  const Tensor& from = graph_->tensors[node_->inputs[0]];
  const Tensor& to = graph_->tensors[node_->outputs[0]];
  TensorView input = {from.type, shape, values.data(), from.quantization.get()};
  MutableTensorView output = {to.type, shape, lookup_table_.data(), to.quantization.get()};
  ThreadPool one_thread;
  Workspace workspace(one_thread);
  uint64_t counter = 0;
  return RunConverted({&input, 1}, {&output, 1}, {}, workspace, counter);
}

Status NodeKernel::PlanConversions() {
  constexpr TypeSet kConverted = kHalves | kQuantized | kPackedQuantized | kPackedIntegers;
  for (size_t i = 0; i < node_->inputs.size(); ++i) {
    const Operand& operand = GetInputOperand(*node_, i);
    if (node_->inputs[i] == kNoTensor || !IsConvertibleOperand(operand)) continue;
    const Tensor& tensor = graph_->tensors[node_->inputs[i]];
    const bool is_integer_bias = operand.role == Role::kBias && (kI32 | kI64).Contains(tensor);
    if (!is_integer_bias && !kConverted.Contains(tensor)) continue;

    InputConversion conversion = {.input = i, .quantization = tensor.quantization};
    if (is_integer_bias) {
      TENON_ASSIGN(conversion.quantization, DeriveBiasQuantization(*graph_, *node_));
    }
    if (tensor.is_constant()) {
      const TensorView stored = {tensor.type, tensor.stored_shape, tensor.data.data(), conversion.quantization.get()};
      HostBuffer block;
      const MutableTensorView float_values = {DataType::kFloat32, stored.shape};
      TENON_TRY(block.Reserve(float_values.bytes()));
      ToFloat(stored, 0, {reinterpret_cast<float*>(block.data()), static_cast<size_t>(stored.count())});
      conversion.constant = SharedBytes(block, float_values.bytes());
    }
    converted_inputs_.push_back(std::move(conversion));
  }
  for (size_t i = 0; i < node_->outputs.size(); ++i) {
    if (IsConvertibleOperand(GetOutputOperand(*node_, i)) && kConverted.Contains(graph_->tensors[node_->outputs[i]])) {
      converted_outputs_.push_back(static_cast<int64_t>(i));
    }
  }
  return {};
}

Status NodeKernel::Run(std::span<TensorView> inputs, std::span<MutableTensorView> outputs,
                       std::span<const Resolved> resolved, Workspace& workspace, uint64_t& counter) const {
  if (std::ranges::all_of(outputs, [](const MutableTensorView& output) { return output.count() == 0; })) return {};
  if (is_view_) {
    if (outputs[0].data != inputs[0].data) std::copy_n(inputs[0].data, outputs[0].bytes(), outputs[0].data);
    return {};
  }
  if (!lookup_table_.empty()) {
    ApplyLookupTable(lookup_table_.data(), inputs[0], outputs[0].data, workspace.threads());
    return {};
  }
  workspace.Reset();
  const Status status = RunConverted(inputs, outputs, resolved, workspace, counter);
  return status.ok() ? status : AddErrorContext(Describe(*node_), status.error());
}

Status NodeKernel::RunConverted(std::span<TensorView> inputs, std::span<MutableTensorView> outputs,
                                std::span<const Resolved> resolved, Workspace& workspace, uint64_t& counter) const {
  KernelContext context(*graph_, *node_, inputs, outputs, resolved, workspace, counter);
  for (const InputConversion& conversion : converted_inputs_) {
    TensorView stored = inputs[conversion.input];
    stored.quantization = conversion.quantization.get();
    TensorView& kernel_view = inputs[conversion.input] = {DataType::kFloat32, stored.shape, conversion.constant.data()};
    if (conversion.constant) continue;
    TENON_ASSIGN(const std::span<float> float_values, context.Scratch<float>(stored.count()));
    ForEachConversionChunk(workspace.threads(), stored.count(), [&](int64_t first, int64_t count) {
      ToFloat(stored, first, float_values.subspan(first, count));
    });
    kernel_view.data = reinterpret_cast<const std::byte*>(float_values.data());
  }
  boost::container::small_vector<MutableTensorView, 4> stored_outputs;
  for (const int64_t index : converted_outputs_) {
    MutableTensorView& kernel_view = outputs[index];
    stored_outputs.push_back(kernel_view);
    kernel_view = {DataType::kFloat32, kernel_view.shape};
    TENON_ASSIGN(kernel_view.data, workspace.Allocate(kernel_view.bytes()));
  }
  for (const int64_t input : GetStateInputs(*node_)) {
    std::copy_n(inputs[input].data, inputs[input].bytes(), context.state(static_cast<int>(input)).data);
  }

  TENON_TRY(node_->def->evaluate(context));

  for (size_t i = 0; i < stored_outputs.size(); ++i) {
    const std::span<const float> float_values = outputs[converted_outputs_[i]].As<float>();
    ForEachConversionChunk(workspace.threads(), std::ssize(float_values), [&](int64_t first, int64_t count) {
      FromFloat(float_values.subspan(first, count), stored_outputs[i], first);
    });
  }
  return {};
}

}  // namespace tenon
