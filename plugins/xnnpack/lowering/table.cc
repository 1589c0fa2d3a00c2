#include "lowering/table.h"

#include "lowering/composites.h"
#include "lowering/convolution.h"
#include "lowering/elementwise.h"
#include "lowering/indexing.h"
#include "lowering/layout.h"
#include "lowering/matrix.h"
#include "lowering/reduction.h"

namespace tenon::xnnpack {
namespace {

struct Lowering {
  std::string_view op;
  Types output_types;
  std::array<Condition, 4> conditions;  // In order; each may rely on those before it.
  void (*lower)(Builder&, Node);
};

template <xnn_unary_operator kOp>
void LowerUnaryAs(Builder& builder, Node node) {
  LowerUnary(builder, node, kOp);
}

template <xnn_binary_operator kOp>
void LowerBinaryAs(Builder& builder, Node node) {
  LowerBinary(builder, node, kOp);
}

UnsupportedReason RequireHighway(Node /*node*/) { return CheckHighwaySupport(); }

constexpr Types kAny = kFloatOrQuantized;
constexpr Condition kSameType = CheckFirstInputType;
constexpr Condition kSameEncoding = CheckFirstInputEncoding;
constexpr Condition kClampActivation = CheckActivationIsClamp;
constexpr Condition kKnownParameters = CheckParametersKnownWhenSized;

// clang-format off
constexpr Lowering kLowerings[] = {
    // Operator                    Output      Conditions                                     Lowering
    {"CONV_2D",                    kAny,       {CheckConvolutionSupport, kClampActivation},   LowerConvolution},
    {"DEPTHWISE_CONV_2D",          kAny,       {CheckConvolutionSupport, kClampActivation},   LowerConvolution},
    {"TRANSPOSE_CONV",             kAny,       {RequireHighway, CheckConvolutionSupport, kClampActivation}, LowerTransposed},
    {"Convolution2DTransposeBias", kFloat,     {RequireHighway, CheckConvolutionSupport},     LowerTransposed},
    {"FULLY_CONNECTED",            kAny,       {CheckFullyConnectedSupport, kClampActivation}, LowerMatmul},
    {"BATCH_MATMUL",               kAny,       {CheckBatchMatmulSupport},                     LowerMatmul},

    {"AVERAGE_POOL_2D",            kAny,       {RequireHighway, kSameEncoding, kClampActivation}, LowerPool},
    {"MAX_POOL_2D",                kAny,       {RequireHighway, kSameEncoding, kClampActivation}, LowerPool},
    {"MEAN",                       kAny,       {RequireHighway, kSameType, CheckAxes},        LowerReduction},
    {"SUM",                        kAny,       {RequireHighway, kSameType, CheckAxes},        LowerReduction},
    {"SOFTMAX",                    kAny,       {RequireHighway, kSameType, CheckBeta},        LowerSoftmax},
    {"L2_NORMALIZATION",           kFloat,     {RequireHighway, kSameType, CheckNormalizationSupport}, LowerNormalization},
    {"RMS_NORM",                   kFloat,     {RequireHighway, kSameType, CheckNormalizationSupport}, LowerNormalization},

    {"ADD",                        kAny,       {CheckBinarySupport, CheckAddScales},          LowerBinaryAs<xnn_binary_add>},
    {"SUB",                        kAny,       {CheckBinarySupport, CheckAddScales},          LowerBinaryAs<xnn_binary_subtract>},
    {"MUL",                        kAny,       {CheckBinarySupport, CheckMulScales},          LowerBinaryAs<xnn_binary_multiply>},
    {"DIV",                        kFloat,     {CheckBinarySupport},                          LowerBinaryAs<xnn_binary_divide>},
    {"POW",                        kFloat,     {CheckBinarySupport},                          LowerBinaryAs<xnn_binary_pow>},
    {"MAXIMUM",                    kAny,       {CheckBinarySupport},                          LowerBinaryAs<xnn_binary_maximum>},
    {"MINIMUM",                    kAny,       {CheckBinarySupport},                          LowerBinaryAs<xnn_binary_minimum>},
    {"PRELU",                      kAny,       {CheckBinarySupport},                          LowerBinaryAs<xnn_binary_prelu>},
    {"SQUARED_DIFFERENCE",         kAny,       {CheckBinarySupport},                          LowerBinaryAs<xnn_binary_squared_difference>},

    {"ABS",                        kAny,       {kSameType},                                   LowerUnaryAs<xnn_unary_abs>},
    {"CEIL",                       kFloat,     {kSameType},                                   LowerUnaryAs<xnn_unary_ceiling>},
    {"COS",                        kFloat,     {kSameType},                                   LowerUnaryAs<xnn_unary_cosine>},
    {"ELU",                        kAny,       {kSameType},                                   LowerUnaryAs<xnn_unary_elu>},
    {"EXP",                        kFloat,     {kSameType},                                   LowerUnaryAs<xnn_unary_exp>},
    {"FLOOR",                      kFloat,     {kSameType},                                   LowerUnaryAs<xnn_unary_floor>},
    {"GELU",                       kAny,       {kSameType},                                   LowerUnaryAs<xnn_unary_gelu>},
    {"HARD_SWISH",                 kAny,       {kSameType},                                   LowerUnaryAs<xnn_unary_hardswish>},
    {"LEAKY_RELU",                 kAny,       {kSameType, CheckLeakyReluScales},             LowerUnaryAs<xnn_unary_leaky_relu>},
    {"LOG",                        kFloat,     {kSameType},                                   LowerUnaryAs<xnn_unary_log>},
    {"LOGISTIC",                   kAny,       {kSameType},                                   LowerUnaryAs<xnn_unary_sigmoid>},
    {"NEG",                        kFloat,     {kSameType},                                   LowerUnaryAs<xnn_unary_negate>},
    {"RELU",                       kAny,       {kSameType},                                   LowerUnaryAs<xnn_unary_clamp>},
    {"RELU6",                      kAny,       {kSameType},                                   LowerUnaryAs<xnn_unary_clamp>},
    {"RELU_0_TO_1",                kAny,       {kSameType},                                   LowerUnaryAs<xnn_unary_clamp>},
    {"RELU_N1_TO_1",               kAny,       {kSameType},                                   LowerUnaryAs<xnn_unary_clamp>},
    {"ROUND",                      kFloat,     {kSameType},                                   LowerUnaryAs<xnn_unary_bankers_rounding>},
    {"RSQRT",                      kFloat,     {kSameType},                                   LowerUnaryAs<xnn_unary_reciprocal_square_root>},
    {"SIN",                        kFloat,     {kSameType},                                   LowerUnaryAs<xnn_unary_sine>},
    {"SQRT",                       kFloat,     {kSameType},                                   LowerUnaryAs<xnn_unary_square_root>},
    {"SQUARE",                     kFloat,     {kSameType},                                   LowerUnaryAs<xnn_unary_square>},
    {"TANH",                       kAny,       {kSameType},                                   LowerUnaryAs<xnn_unary_tanh>},
    {"QUANTIZE",                   kQuantized, {CheckConversionSupport},                      LowerUnaryAs<xnn_unary_convert>},
    {"DEQUANTIZE",                 kFloat,     {CheckConversionSupport},                      LowerUnaryAs<xnn_unary_convert>},

    {"EXPAND_DIMS",                kAny,       {kSameType},                                   LowerReshape},
    {"RESHAPE",                    kAny,       {kSameType},                                   LowerReshape},
    {"SQUEEZE",                    kAny,       {kSameType},                                   LowerReshape},
    {"SLICE",                      kAny,       {kSameEncoding, kKnownParameters},             LowerSlice},
    {"STRIDED_SLICE",              kAny,       {kSameEncoding, kKnownParameters},             LowerSlice},
    {"CONCATENATION",              kAny,       {CheckConcatenationSupport},                   LowerConcatenation},
    {"PACK",                       kAny,       {CheckConcatenationSupport},                   LowerConcatenation},
    {"DYNAMIC_UPDATE_SLICE",       kAny,       {kSameEncoding, CheckUpdateSliceSupport},      LowerUpdateSlice},
    {"SPLIT",                      kAny,       {CheckSplitSupport},                           LowerSplit},
    {"SPLIT_V",                    kAny,       {CheckSplitSupport},                           LowerSplit},
    {"UNPACK",                     kAny,       {CheckSplitSupport},                           LowerSplit},
    {"TRANSPOSE",                  kAny,       {kSameEncoding, CheckRank, kKnownParameters},  LowerTranspose},
    {"PAD",                        kAny,       {kSameEncoding, kKnownParameters},             LowerPad},
    {"PADV2",                      kAny,       {kSameEncoding, kKnownParameters, CheckFillValue}, LowerPad},
    {"DEPTH_TO_SPACE",             kAny,       {kSameEncoding},                               LowerBlockShuffle},
    {"SPACE_TO_DEPTH",             kAny,       {kSameEncoding},                               LowerBlockShuffle},
    {"EMBEDDING_LOOKUP",           kFloat,     {CheckLookupSupport},                          LowerLookup},
    {"GATHER",                     kFloat,     {CheckLookupSupport},                          LowerLookup},
    {"SELECT",                     kFloat,     {CheckSelectSupport},                          LowerSelect},
    {"SELECT_V2",                  kFloat,     {CheckSelectSupport},                          LowerSelect},
    {"RESIZE_BILINEAR",            kAny,       {RequireHighway, kSameEncoding, CheckSamplingMode}, LowerBilinear},
    {"RESIZE_NEAREST_NEIGHBOR",    kAny,       {kSameEncoding, CheckSamplingMode},            LowerNearest},
};
// clang-format on

UnsupportedReason CheckNodeSupport(const Lowering& row, Node node) {
  if (UnsupportedReason reason = CheckTypeSupport(node.output(), row.output_types)) return reason;
  for (const Condition condition : row.conditions) {
    if (!condition) break;
    if (UnsupportedReason reason = condition(node)) return reason;
  }
  return CheckElementwiseKernel(node);
}

// Some exporters assemble indices as floats. Running those nodes would put a partition between two that cast. Returns
// whether each tensor is small, and is only moved and then cast.
std::vector<bool> FindFloatIndices(Graph graph) {
  constexpr int64_t kMaxIndexCount = TENON_MAX_RANK;
  std::vector<bool> is_index(graph.tensor_count()), has_other_use(graph.tensor_count());
  for (uint32_t index = graph.node_count(); index-- > 0;) {
    const Node node = graph.node(index);
    if (node.outputs().size() != 1) {
      for (const int32_t output : node.outputs()) is_index[output] = false;
      continue;
    }
    const Tensor output = node.output();
    const bool is_small = output.is_sized() && output.count() <= kMaxIndexCount;
    const bool moves_data = std::ranges::contains(
        std::array<std::string_view, 5>{"CONCATENATION", "PACK", "RESHAPE", "SLICE", "STRIDED_SLICE"}, node.op());
    is_index[output.id()] = is_index[output.id()] && !has_other_use[output.id()] && moves_data && node.composite() < 0;
    const bool reads_indices =
        is_small && (is_index[output.id()] || (node.op() == "CAST" && output.type() == TENON_INT32));
    for (const int32_t input : node.inputs()) {
      if (input >= 0) (reads_indices ? is_index : has_other_use)[input] = true;
    }
  }
  return is_index;
}

}  // namespace

void QuerySupportedNodes(Graph graph, plugin::Verdicts verdicts) {
  // The nodes of a fused composite are never lowered, so they need no kernels.
  std::vector<int32_t> fused_composites = plugin::FindFusedComposites(graph, CanFuse);
  for (uint32_t index = 0; index < graph.node_count(); ++index) {
    const Node node = graph.node(index);
    if (node.composite() >= 0 && !node.is_offered()) fused_composites[node.composite()] = -1;
  }
  const std::vector<bool> is_float_index = FindFloatIndices(graph);
  const auto check_node = [&](Node node) {
    if (node.composite() >= 0 && fused_composites[node.composite()] >= 0) return UnsupportedReason();
    UnsupportedReason reason = plugin::CheckOperator(kLowerings, node, CheckNodeSupport);
    if (!reason && is_float_index[node.output().id()])
      reason = "the result is cast to indices, so it is computed with the CAST";
    return reason;
  };
  plugin::QuerySupportedNodes(graph, verdicts, check_node,
                              [](Node composite) { return CanFuse(composite) || IsConvolutionAdd(composite); });
}

std::vector<Operation> LowerNodes(Graph partition, const Settings& settings, PackedWeights& weights) {
  Builder builder(partition, settings, weights, plugin::FindFusedComposites(partition, CanFuse));
  for (uint32_t index = 0; index < partition.node_count(); ++index) {
    const Node node = partition.node(index);
    if (builder.is_lowered(node)) continue;
    builder.MarkLowered(node);
    if (!builder.is_in_fused_composite(node)) {
      plugin::FindOperator(kLowerings, node)->lower(builder, node);
    } else if (const Node composite = partition.composite(node.composite()); builder.GetNodeIndex(composite) == index) {
      LowerComposite(builder, composite);
    }
  }
  return builder.Finish();
}

}  // namespace tenon::xnnpack
