#include "core/export/lower_node.h"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <numeric>

#include "core/export/encodings.h"
#include "core/export/lowerings.h"

namespace tenon::exporter {
namespace {

struct LoweringRow {
  Lowering* lower;
  std::string_view ops;     // Each between spaces.
  std::string_view kernel;  // If not the operator's own, the kernel whose encodings it takes.
};

constexpr LoweringRow kLowerings[] = {
    {LowerConvolution, " CONV_2D DEPTHWISE_CONV_2D "},
    {LowerTransposedConvolution, " TRANSPOSE_CONV CONV_3D_TRANSPOSE "},

    {LowerFullyConnected, " FULLY_CONNECTED "},
    {LowerA4w2FullyConnected, " A4W2_FULLY_CONNECTED ", "RESHAPE"},
    {LowerNorm, " INSTANCE_NORM RMS_NORM ", "SQRT"},
    {LowerReshape, " RESHAPE SQUEEZE EXPAND_DIMS DENSIFY ", "RESHAPE"},
    {LowerTranspose, " TRANSPOSE "},
    {LowerSlice, " SLICE STRIDED_SLICE "},
    {LowerPad, " PAD PADV2 MIRROR_PAD "},
    {LowerSpaceToBatch, " SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND "},
    {LowerReverse, " REVERSE_V2 "},
    {LowerSetItem, " tenon.set_item ", "DYNAMIC_UPDATE_SLICE"},
    {LowerBroadcast,
     " ADD SUB MUL DIV MAXIMUM MINIMUM SQUARED_DIFFERENCE POW FLOOR_DIV FLOOR_MOD EQUAL NOT_EQUAL LESS "
     "LESS_EQUAL "
     "GREATER GREATER_EQUAL LOGICAL_AND LOGICAL_OR BITWISE_XOR RIGHT_SHIFT SELECT_V2 BATCH_MATMUL "},
    {LowerPrelu, " PRELU "},
    {LowerReduction, " MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL "},
    {LowerRequantization, " QUANTIZE DEQUANTIZE "},
    {LowerRound, " tenon.round ", "CAST"},
};

constexpr std::string_view kLayers =
    " CONV_2D DEPTHWISE_CONV_2D CONV_3D TRANSPOSE_CONV CONV_3D_TRANSPOSE Convolution2DTransposeBias FULLY_CONNECTED ";

bool IsOneOf(std::string_view op, std::string_view ops) {
  return !op.contains(' ') && ops.contains(fmt::format(" {} ", op));
}

Attributes ReadAttributes(const TenonNode& node) {
  Attributes attributes;
  for (const TenonAttribute* entry : std::span(node.attributes, node.attribute_count)) {
    const auto read = [&]<class T>(const T* values) -> Attribute::Value {
      if (entry->count == 1) return values[0];
      return std::vector<T>(values, values + entry->count);
    };
    switch (entry->kind) {
      case TENON_ATTRIBUTE_INTS: attributes.Set(entry->name, read(static_cast<const int64_t*>(entry->values))); break;
      case TENON_ATTRIBUTE_FLOATS: attributes.Set(entry->name, read(static_cast<const double*>(entry->values))); break;
      default: attributes.Set(entry->name, std::string(static_cast<const char*>(entry->values), entry->count));
    }
  }
  return attributes;
}

// A custom operator that was not read from a file has only the entries of its FlexBuffer map.
void CompleteCustomOptions(Attributes& options) {
  if (options.entries().empty() || options.Has("custom_options")) return;
  flexbuffers::Builder map;
  map.Map([&] {
    for (const Attribute& entry : options.entries()) {
      map.Key(entry.name);
      std::visit([&](const auto& value) { map.Add(value); }, entry.value);
    }
  });
  map.Finish();
  options.Set("custom_options", std::string(map.GetBuffer().begin(), map.GetBuffer().end()));
}

// Sets the options that Tenon derives from the operands, or whose default is not the schema's.
void CompleteOptions(plugin::Node node, Attributes& options) {
  const std::string_view op = node.op();
  if (op == "SOFTMAX") options.Set("beta", double{node.Float("beta", 1)});
  if (op == "ADD" || op == "SUB") options.Set("pot_scale_int16", int64_t{0});
  if (op == "ARG_MAX" || op == "ARG_MIN") options.Set("type", int64_t{node.output().type()});
  if (op == "UNIQUE") options.Set("idx_out_type", int64_t{node.output(1).type()});
  if (op == "PACK") options.Set("values_count", std::ssize(node.inputs()));
  if (op == "UNPACK") options.Set("num", std::ssize(node.outputs()));
  if (op == "SPLIT" || op == "SPLIT_V") options.Set("num_splits", std::ssize(node.outputs()));
  if (op == "GATHER" && node.Int("batch_dims") < 0)
    options.Set("batch_dims", node.Int("batch_dims") + node.input(1).rank());
  const std::span<const int64_t> axis = node.Resolved("axis");
  if (axis.size() == 1 && axis[0] != TENON_UNKNOWN) options.Set("axis", axis[0]);
}

bool IsUnknownShapeOperand(plugin::Tensor input) {
  return input && !input.raw().data && (input.raw().flags & TENON_TENSOR_KNOWN_WHEN_SIZED) != 0;
}

// A valid constant for a shape operand whose value is unknown. LiteRT could not size the node's outputs without one.
TensorIndex AddPlaceholderOperand(ModelBuilder& builder, plugin::Node node, size_t position) {
  const plugin::Tensor operand = node.input(position);
  const std::string_view op = node.op();
  const Dims output = builder.GetExtents({std::from_range, node.output().dims()});
  const bool is_axis_or_margin = !node.Resolved("axis").empty() || operand.rank() == 2 || op.starts_with("REDUCE_") ||
                                 IsOneOf(op, " MEAN SUM REVERSE_V2 ARG_MAX ARG_MIN CUMSUM SPLIT ");
  Dims values(operand.count(), is_axis_or_margin ? 0 : 1);
  if (op == "TRANSPOSE") std::ranges::iota(values, 0);
  if (op.starts_with("RESIZE_") && values.size() == 2) values = {output[1], output[2]};
  if (op == "SPLIT_V" && position == 1 && !values.empty()) values.back() = -1;
  if (IsOneOf(op, " BROADCAST_TO FILL SCATTER_ND SPARSE_TO_DENSE ") && values.size() == output.size()) values = output;
  return builder.AddIntegers(values, {std::from_range, operand.dims()}, operand.type());
}

Operator ImportOperator(ModelBuilder& builder, plugin::Node node) {
  Operator op = {.op = node.op(), .attributes = ReadAttributes(node.raw())};
  for (size_t position = 0; position < node.inputs().size(); ++position) {
    const plugin::Tensor input = node.input(position);
    const bool needs_placeholder = builder.is_disconnected() && IsUnknownShapeOperand(input) &&
                                   (input.type() == TENON_INT32 || input.type() == TENON_INT64);
    op.inputs.push_back(needs_placeholder ? AddPlaceholderOperand(builder, node, position)
                                          : builder.ImportTensor(input));
  }
  if (op.op == "LSH_PROJECTION") std::erase(op.inputs, kOmitted);  // LiteRT tests only the count for its weights.
  for (size_t i = 0; i < node.outputs().size(); ++i) op.outputs.push_back(builder.ImportTensor(node.output(i)));
  return op;
}

// LiteRT fuses only clamps, and ignores or refuses an activation on some operators that have the option.
bool CanFuseActivation(plugin::Node node) {
  if (node.activation() == "SIGN_BIT") ThrowUnsupported("fused activation is SIGN_BIT, which LiteRT does not apply");
  if (node.activation() == "NONE") return true;
  // The option is a late addition to this operator, and some readers of the format ignore it.
  if (node.op() == "TRANSPOSE_CONV" && !node.output().is_quantized()) return false;
  return node.activation() != "TANH" && !IsOneOf(node.op(), " CONCATENATION L2_NORMALIZATION ");
}

[[noreturn]] void ThrowNoKernel(std::string_view op) {
  if (op.contains("LSTM") || op.contains("RNN") || op == "SVDF" || op == "tenon.update_kv_cache") {
    ThrowUnsupported("{} updates state, which a .tflite model cannot take as an input and return", op);
  }
  ThrowUnsupported("{} cannot be written as operators that LiteRT runs", op);
}

void LowerOperator(ModelBuilder& builder, plugin::Node node, Operator op) {
  const std::vector<TensorIndex> outputs = op.outputs;
  if (IsOneOf(op.op, kLayers)) PrepareLayer(builder, op);
  const LoweringRow* row = std::ranges::find_if(kLowerings, [&](const auto& each) { return IsOneOf(op.op, each.ops); });
  const bool has_lowering = row != std::end(kLowerings);
  const Kernel* kernel = FindKernel(has_lowering && !row->kernel.empty() ? row->kernel : op.op);
  if (!kernel) {
    if (FindBuiltinCode(op.op) || op.op == "BASIC_LSTM" || op.op.starts_with("tenon.")) ThrowNoKernel(op.op);
    CompleteCustomOptions(op.attributes);
    return builder.AddOperator(std::move(op));
  }

  CompleteOptions(node, op.attributes);

  const bool fuses_activation = CanFuseActivation(node);
  if (!fuses_activation || !TakesStoredOperands(builder, *kernel, op)) {
    for (TensorIndex& input : op.inputs) input = Decode(builder, input);
    for (TensorIndex& output : op.outputs) {
      if (builder.tensor(output).is_encoded()) output = builder.AddTensor({.dims = builder.tensor(output).dims});
    }
  }
  const std::vector<TensorIndex> results = op.outputs;
  if (!fuses_activation) {
    op.attributes.Set("fused_activation_function", std::string("NONE"));
    op.outputs[0] = builder.AddTensorLike(results[0]);
  }
  const std::vector<TensorIndex> activation_inputs = op.outputs;
  if (has_lowering) {
    row->lower(builder, node, std::move(op));
  } else {
    builder.AddOperator(std::move(op));
  }
  if (!fuses_activation) builder.AddOperator({node.activation(), activation_inputs, results});
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (results[i] != outputs[i]) Encode(builder, results[i], outputs[i]);
  }
}

}  // namespace

std::vector<TensorIndex> LowerNode(ModelBuilder& builder, plugin::Graph graph, uint32_t node_index) {
  const plugin::Node node = graph.node(node_index);
  builder.BeginNode(node_index);
  Operator op = ImportOperator(builder, node);
  std::vector<TensorIndex> outputs = op.outputs;
  const bool has_unknown_operand = !builder.is_disconnected() && std::ranges::any_of(node.inputs(), [&](int32_t id) {
    return IsUnknownShapeOperand(graph.tensor(id));
  });
  if (has_unknown_operand) {
    for (TensorIndex& output : op.outputs) output = builder.AddTensorLike(output);
  }
  const std::vector<TensorIndex> results = op.outputs;
  LowerOperator(builder, node, std::move(op));
  for (size_t i = 0; has_unknown_operand && i < outputs.size(); ++i)
    RestoreKnownExtents(builder, results[i], outputs[i]);
  return outputs;
}

}  // namespace tenon::exporter
