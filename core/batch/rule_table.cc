#include "core/batch/rule_table.h"

#include <algorithm>
#include <ranges>

#include "core/ops/op_def.h"
#include "core/rewrite/graph_rewriter.h"
#include "core/rewrite/rules.h"

namespace tenon::batching {
namespace {

// A node of the sample graph whose operands all have shapes.
struct Candidate {
  const Tensor& input(size_t index) const { return graph.tensors[node.inputs[index]]; }
  const Shape& shape(size_t index) const { return *input(index).shape; }
  size_t output_rank() const { return graph.tensors[node.outputs[0]].shape->size(); }
  bool has_input(size_t index) const { return index < node.inputs.size() && node.inputs[index] != kNoTensor; }
  bool is_per_sample(size_t index) const { return has_input(index) && per_sample_tensors[node.inputs[index]]; }

  const Graph& graph;
  const Node& node;
  const std::vector<bool>& per_sample_tensors;
};

bool HasPerChannelScales(const Tensor& tensor) { return tensor.quantization && !tensor.quantization->per_tensor(); }

// Shared inputs with per-channel scales cannot be given a batch axis.
bool CanRepeatInputs(const Candidate& candidate) {
  return std::ranges::none_of(candidate.node.inputs, [&](TensorId id) {
    return id != kNoTensor && HasPerChannelScales(candidate.graph.tensors[id]);
  });
}

// A shape rule resolves its axes or its permutation only if they are constant.
bool HasKnownAxes(const Candidate& candidate) { return !candidate.node.resolved.empty(); }
bool HasConstantAxis(const Candidate& candidate) { return candidate.input(1).is_constant(); }
bool HasKnownBlocks(const Candidate& candidate) {
  return !std::ranges::contains(rules::GetResolvedAttribute(candidate.node, "block"), kUnknown);
}

// Scalars concatenate into a vector.
bool CanConcatenate(const Candidate& candidate) { return !candidate.shape(0).empty() && CanRepeatInputs(candidate); }

// Where every operand holds one value, the output may have a lower rank than an input.
bool BroadcastsToOutput(const Candidate& candidate) {
  return std::ranges::all_of(std::views::iota(size_t{0}, candidate.node.inputs.size()),
                             [&](size_t index) { return candidate.shape(index).size() <= candidate.output_rank(); });
}

// SELECT applies a vector of conditions to axis 0, where SELECT_V2 would apply it to the last axis.
bool SelectsElementwise(const Candidate& candidate) {
  return BroadcastsToOutput(candidate) && (candidate.shape(0).size() != 1 || candidate.output_rank() == 1);
}

// If a sample were not whole rows, a row could span two samples.
bool HasWholeRows(const Candidate& candidate) {
  return candidate.node.attributes.Bool("keep_num_dims") ||
         FloorMod(ElementCount(candidate.shape(0)), candidate.shape(1)[1]) == 0;
}

// A shared table is never repeated for each sample, since it may be most of the model.
bool CanGather(const Candidate& candidate) {
  if (candidate.is_per_sample(0)) return CanRepeatInputs(candidate);
  return rules::GetResolvedAttribute(candidate.node, "axis")[0] == 0 &&
         candidate.node.attributes.Int("batch_dims") == 0;
}

// A shared mask must broadcast over the batch, and a per-sample one must not.
bool CanBatchAttentionMask(const Candidate& candidate) {
  if (!CanRepeatInputs(candidate)) return false;
  if (!candidate.has_input(3)) return true;
  const Shape& mask = candidate.shape(3);
  if (candidate.is_per_sample(3)) return mask.size() == 4 && mask[0] == candidate.shape(0)[0];
  return mask.size() < 4 || mask[0] == 1;
}

// The inputs that may differ between samples, from `first` to `last`. All the others must be shared.
struct InputRange {
  size_t first;
  size_t last;
};
constexpr InputRange kFirstInput = {0, 0};
constexpr InputRange kSecondInput = {1, 1};
constexpr InputRange kThirdInput = {2, 2};
constexpr InputRange kFirstTwoInputs = {0, 1};
constexpr InputRange kAllInputs = {0, SIZE_MAX};

struct RuleRow {
  std::string_view operators;  // Separated by spaces.
  InputRange per_sample_inputs;
  BatchingRule rule;
  bool (*condition)(const Candidate&) = nullptr;
};

// Dynamic-range layers quantize each row or each image by its own range, so they do not couple samples.
constexpr RuleRow kRuleRows[] = {
    {"ABS BUCKETIZE CAST CEIL COMPLEX_ABS COS DENSIFY DEQUANTIZE ELU EXP FAKE_QUANT FLOOR GELU HARD_SWISH IDENTITY "
     "IMAG "
     "LEAKY_RELU LOG LOGICAL_NOT LOGISTIC NEG QUANTIZE REAL RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN "
     "SQRT SQUARE TANH ZEROS_LIKE tenon.round",
     kFirstInput, BatchElementwise},
    {"ADD ATAN2 BITWISE_XOR DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR "
     "MAXIMUM MINIMUM MUL NOT_EQUAL POW PRELU RIGHT_SHIFT SELECT_V2 SQUARED_DIFFERENCE STABLEHLO_ADD STABLEHLO_AND "
     "STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY STABLEHLO_SHIFT_LEFT SUB",
     kAllInputs, BatchElementwise, BroadcastsToOutput},
    {"SELECT", kAllInputs, BatchSelect, SelectsElementwise},
    {"ADD_N", kAllInputs, BatchAddN, CanRepeatInputs},

    {"AVERAGE_POOL_2D CONV_2D CONV_3D Convolution2DTransposeBias DEPTHWISE_CONV_2D DEPTH_TO_SPACE EMBEDDING_LOOKUP "
     "INSTANCE_NORM L2_POOL_2D MAX_POOL_2D MaxPoolingWithArgmax2D RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR "
     "SPACE_TO_DEPTH",
     kFirstInput, BatchLeadingAxis},
    {"MaxUnpooling2D", kFirstTwoInputs, BatchLeadingAxis,
     [](const Candidate& candidate) { return candidate.is_per_sample(0) && candidate.is_per_sample(1); }},
    {"CONV_3D_TRANSPOSE TRANSPOSE_CONV", kThirdInput, BatchTransposedConvolution},
    {"A4W2_FULLY_CONNECTED FULLY_CONNECTED", kFirstInput, BatchFullyConnected, HasWholeRows},
    {"BATCH_MATMUL", kAllInputs, BatchBroadcastMatrices},
    {"ROPE", kAllInputs, BatchBroadcastVectors},
    {"odml.scaled_dot_product_attention", kAllInputs, BatchAttention, CanBatchAttentionMask},
    {"BITCAST L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION LOG_SOFTMAX MATRIX_DIAG RMS_NORM SOFTMAX TOPK_V2 "
     "aeq.hadamard_rotation",
     kFirstInput, BatchVectors},
    {"RFFT2D", kFirstInput, BatchMatrices},

    {"MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM", kFirstInput, BatchReduction, HasKnownAxes},
    {"ARG_MAX ARG_MIN CUMSUM REVERSE_V2 SPLIT_V", kFirstInput, BatchAlongAxisOperand, HasKnownAxes},
    {"SPLIT", kSecondInput, BatchAlongAxisOperand, HasKnownAxes},
    {"CONCATENATION", kAllInputs, BatchAlongAxisOption, CanConcatenate},
    {"PACK", kAllInputs, BatchAlongAxisOption, CanRepeatInputs},
    {"ONE_HOT UNPACK", kFirstInput, BatchAlongAxisOption},

    {"SHAPE", kFirstInput, BatchShape},
    {"RESHAPE", kFirstInput, BatchReshape},
    {"SQUEEZE", kFirstInput, BatchSqueeze},
    {"EXPAND_DIMS", kFirstInput, BatchExpandDims, HasConstantAxis},
    {"TRANSPOSE", kFirstInput, BatchTranspose, HasKnownAxes},
    {"SLICE", kFirstInput, BatchSlice},
    {"STRIDED_SLICE", kFirstInput, BatchStridedSlice},
    {"MIRROR_PAD PAD PADV2", kFirstInput, BatchPad},
    {"TILE", kFirstInput, BatchTile},
    {"BROADCAST_TO", kFirstInput, BatchBroadcastTo},
    {"SPACE_TO_BATCH_ND", kFirstInput, BatchSpaceToBatch, HasKnownBlocks},
    {"BATCH_TO_SPACE_ND", kFirstInput, BatchBatchToSpace, HasKnownBlocks},
    {"GATHER", kAllInputs, BatchGather, CanGather},
    {"GATHER_ND", kAllInputs, BatchGatherNd},
    {"DYNAMIC_UPDATE_SLICE", kFirstTwoInputs, BatchUpdateSlice, CanRepeatInputs},
};

const RuleRow* FindRuleRow(std::string_view op) {
  static const auto kRowsByOperator = [] {
    std::map<std::string_view, const RuleRow*> rows;
    for (const RuleRow& row : kRuleRows) {
      for (const auto name : std::views::split(row.operators, ' ')) rows[std::string_view(name)] = &row;
    }
    return rows;
  }();
  return kRowsByOperator.contains(op) ? kRowsByOperator.at(op) : nullptr;
}

}  // namespace

BatchingRule FindBatchingRule(const Graph& sample_graph, const Node& node, const std::vector<bool>& is_per_sample) {
  const RuleRow* row = IsBuiltin(node) ? FindRuleRow(node.op) : nullptr;
  if (!row) return nullptr;
  const Candidate candidate = {sample_graph, node, is_per_sample};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (candidate.has_input(i) && !candidate.input(i).shape) return nullptr;
    if (!candidate.is_per_sample(i)) continue;
    const bool may_differ = i >= row->per_sample_inputs.first && i <= row->per_sample_inputs.last;
    if (!may_differ || HasPerChannelScales(candidate.input(i))) return nullptr;
  }
  for (const TensorId id : node.outputs) {
    if (!sample_graph.tensors[id].shape || HasPerChannelScales(sample_graph.tensors[id])) return nullptr;
  }
  return !row->condition || row->condition(candidate) ? row->rule : nullptr;
}

}  // namespace tenon::batching
