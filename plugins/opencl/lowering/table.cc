#include "lowering/table.h"

#include "lowering/elementwise.h"
#include "lowering/gemm.h"
#include "lowering/layout.h"
#include "lowering/reductions.h"
#include "lowering/windows.h"

namespace tenon::opencl {
namespace {

using plugin::UnsupportedReason;

template <auto kLower, auto kVariant>
void LowerVariant(LaunchListBuilder& builder, Node node) {
  kLower(builder, node, kVariant);
}

// clang-format off
constexpr Lowering kLowerings[] = {
    // Operator                    Roles   Kernels              Lowering                    Filter
    {"CONV_2D",                    "fw",   {kConvolve, kPack},  LowerConvolution,           MakeConvolutionFilter},
    {"TRANSPOSE_CONV",             "swfw", {kConvolve, kPack},  LowerTransposedConvolution, MakeUngroupedFilter},
    {"Convolution2DTransposeBias", "fw",   {kConvolve, kPack},  LowerTransposedConvolution, MakeUngroupedFilter},
    {"FULLY_CONNECTED",            "fw",   {kConvolve, kPack},  LowerFullyConnected,        MakeUngroupedFilter},
    {"BATCH_MATMUL",               "fw",   {kConvolve, kPack},  LowerBatchMatmul,           MakeBatchedFilter},
    {"DEPTHWISE_CONV_2D",          "fw",   {kDepthwise},        LowerDepthwise},

    {"AVERAGE_POOL_2D",            "f",    {kPool},             LowerVariant<LowerPool, kAveragePool>},
    {"L2_POOL_2D",                 "f",    {kPool},             LowerVariant<LowerPool, kL2Pool>},
    {"MAX_POOL_2D",                "f",    {kPool},             LowerVariant<LowerPool, kMaxPool>},
    {"RESIZE_BILINEAR",            "fs",   {kResize},           LowerBilinear},
    {"RESIZE_NEAREST_NEIGHBOR",    "fs",   {kResize},           LowerNearest},

    {"MEAN",                       "fs",   {kReduce},           LowerMean},
    {"SUM",                        "fs",   {kReduce},           LowerVariant<LowerReduction, kAdd>},
    {"REDUCE_MAX",                 "fs",   {kReduce},           LowerVariant<LowerReduction, kMaximum>},
    {"REDUCE_MIN",                 "fs",   {kReduce},           LowerVariant<LowerReduction, kMinimum>},
    {"REDUCE_PROD",                "fs",   {kReduce},           LowerVariant<LowerReduction, kMultiply>},
    {"SOFTMAX",                    "f",    {kSoftmax},          LowerSoftmax},
    {"LOG_SOFTMAX",                "f",    {kSoftmax},          LowerSoftmax},
    {"L2_NORMALIZATION",           "f",    {kNormalize},        LowerRowNorm},
    {"RMS_NORM",                   "fw",   {kNormalize},        LowerRowNorm},
    {"tenon.layer_norm",           "f",    {kNormalize},        LowerRowNorm},
    {"tenon.rms_norm",             "f",    {kNormalize},        LowerRowNorm},
    {"INSTANCE_NORM",              "fw",   {kReduce, kBinary, kUnary}, LowerInstanceNorm},

    {"ADD",                        "f",    {kBinary},           LowerVariant<LowerBinary, kAdd>},
    {"ADD_N",                      "f",    {kBinary},           LowerAddN},
    {"SUB",                        "f",    {kBinary},           LowerVariant<LowerBinary, kSubtract>},
    {"MUL",                        "f",    {kBinary},           LowerVariant<LowerBinary, kMultiply>},
    {"DIV",                        "f",    {kBinary},           LowerVariant<LowerBinary, kDivide>},
    {"POW",                        "f",    {kBinary},           LowerVariant<LowerBinary, kPower>},
    {"MAXIMUM",                    "f",    {kBinary},           LowerVariant<LowerBinary, kMaximum>},
    {"MINIMUM",                    "f",    {kBinary},           LowerVariant<LowerBinary, kMinimum>},
    {"PRELU",                      "f",    {kBinary},           LowerVariant<LowerBinary, kPrelu>},
    {"SQUARED_DIFFERENCE",         "f",    {kBinary},           LowerVariant<LowerBinary, kSquaredDifference>},

    {"ABS",                        "f",    {kUnary},            LowerVariant<LowerUnary, kAbs>},
    {"CAST",                       "n",    {kUnary},            LowerVariant<LowerUnary, kFromInt>},
    {"CEIL",                       "f",    {kUnary},            LowerVariant<LowerUnary, kCeil>},
    {"COS",                        "f",    {kUnary},            LowerVariant<LowerUnary, kCos>},
    {"ELU",                        "f",    {kUnary},            LowerVariant<LowerUnary, kElu>},
    {"EXP",                        "f",    {kUnary},            LowerVariant<LowerUnary, kExp>},
    {"FLOOR",                      "f",    {kUnary},            LowerVariant<LowerUnary, kFloor>},
    {"GELU",                       "f",    {kUnary},            LowerGelu},
    {"HARD_SWISH",                 "f",    {kUnary},            LowerVariant<LowerUnary, kHardSwish>},
    {"LEAKY_RELU",                 "f",    {kUnary},            LowerVariant<LowerUnary, kLeakyRelu>},
    {"LOG",                        "f",    {kUnary},            LowerVariant<LowerUnary, kLog>},
    {"LOGISTIC",                   "f",    {kUnary},            LowerVariant<LowerUnary, kLogistic>},
    {"NEG",                        "f",    {kUnary},            LowerVariant<LowerUnary, kNegate>},
    {"RELU",                       "f",    {kUnary},            LowerClamp},
    {"RELU6",                      "f",    {kUnary},            LowerClamp},
    {"RELU_0_TO_1",                "f",    {kUnary},            LowerClamp},
    {"RELU_N1_TO_1",               "f",    {kUnary},            LowerClamp},
    {"ROUND",                      "f",    {kUnary},            LowerVariant<LowerUnary, kRound>},
    {"RSQRT",                      "f",    {kUnary},            LowerVariant<LowerUnary, kRsqrt>},
    {"SIGN",                       "f",    {kUnary},            LowerVariant<LowerUnary, kSign>},
    {"SIN",                        "f",    {kUnary},            LowerVariant<LowerUnary, kSin>},
    {"SQRT",                       "f",    {kUnary},            LowerVariant<LowerUnary, kSqrt>},
    {"SQUARE",                     "f",    {kUnary},            LowerVariant<LowerUnary, kSquare>},
    {"TANH",                       "f",    {kUnary},            LowerVariant<LowerUnary, kTanh>},

    {"EXPAND_DIMS",                "fs",   {},                  LowerReshape},
    {"RESHAPE",                    "fs",   {},                  LowerReshape},
    {"SQUEEZE",                    "f",    {},                  LowerReshape},
    {"SLICE",                      "fs",   {kCopy},             LowerSlice},
    {"STRIDED_SLICE",              "fs",   {kCopy},             LowerSlice},
    {"REVERSE_V2",                 "fs",   {kCopy},             LowerReverse},
    {"TRANSPOSE",                  "fs",   {kCopy, kTranspose}, LowerTranspose},
    {"CONCATENATION",              "f",    {kCopy},             LowerConcatenation},
    {"PACK",                       "f",    {kCopy},             LowerConcatenation},
    {"SPLIT",                      "sf",   {kCopy},             LowerSplit},
    {"SPLIT_V",                    "fs",   {kCopy},             LowerSplit},
    {"UNPACK",                     "f",    {kCopy},             LowerSplit},
    {"BROADCAST_TO",               "fs",   {kCopy},             LowerTile},
    {"TILE",                       "fs",   {kCopy},             LowerTile},
    {"FILL",                       "sf",   {kCopy},             LowerFill},
    {"PAD",                        "fsf",  {kCopy},             LowerPad},
    {"PADV2",                      "fsf",  {kCopy},             LowerPad},
    {"MIRROR_PAD",                 "fs",   {kCopy},             LowerMirrorPad},
    {"DEPTH_TO_SPACE",             "f",    {kCopy},             LowerBlockShuffle},
    {"SPACE_TO_DEPTH",             "f",    {kCopy},             LowerBlockShuffle},
    {"GATHER",                     "fi",   {kGather},           LowerGather},
    {"EMBEDDING_LOOKUP",           "if",   {kGather},           LowerGather},
};
// clang-format on

UnsupportedReason CheckOperand(Tensor tensor, Role role) {
  if (!tensor || role == Role::kShape) return {};
  if (role == Role::kIndices) return plugin::CheckType(tensor, {TENON_INT32, TENON_INT64});
  if (role != Role::kWeights) return plugin::CheckType(tensor, {role == Role::kInt32 ? TENON_INT32 : TENON_FLOAT32});
  const bool is_expandable = tensor.is_quantized() || tensor.type() == TENON_FLOAT16 || tensor.type() == TENON_BFLOAT16;
  if (tensor.type() == TENON_FLOAT32 || (tensor.is_constant() && is_expandable)) return {};
  return plugin::DescribeTypeMismatch(tensor, "float32, or a quantized constant");
}

UnsupportedReason CheckNodeSupport(const Lowering& lowering, Node node) {
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (auto reason = CheckOperand(node.output(i), Role::kFloats)) return reason;
  }
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (auto reason = CheckOperand(node.input(i), lowering.GetRole(i))) return reason;
  }
  if (node.Text("weights_format", "DEFAULT") != "DEFAULT") return "weights_format is shuffled; expected DEFAULT";
  if (plugin::FindActivationBounds(node.activation()) || HasFusedTanh(node)) return {};
  return "fused activation is " + std::string(node.activation()) + "; expected NONE, TANH or a kind of RELU";
}

}  // namespace

const Lowering* FindLowering(Node node) { return plugin::FindOperator(kLowerings, node); }

UnsupportedReason GetUnsupportedReason(Node node) { return plugin::CheckOperator(kLowerings, node, CheckNodeSupport); }

}  // namespace tenon::opencl
