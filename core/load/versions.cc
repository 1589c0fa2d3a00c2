#include "core/load/versions.h"

#include <algorithm>
#include <utility>

#include "core/base/errors.h"

namespace tenon {
namespace {

using MaxVersion = std::pair<std::string_view, int>;

// Operators that are not listed have only version 1. tests/python/test_schema.py compares these with LiteRT's.
// clang-format off
constexpr MaxVersion kMaxVersions[] = {
    {"ABS", 5}, {"ADD", 6}, {"ARG_MAX", 3}, {"ARG_MIN", 3}, {"AVERAGE_POOL_2D", 3}, {"BATCH_MATMUL", 6},
    {"BATCH_TO_SPACE_ND", 4}, {"BIDIRECTIONAL_SEQUENCE_LSTM", 3}, {"BIDIRECTIONAL_SEQUENCE_RNN", 3},
    {"BROADCAST_TO", 5}, {"CAST", 10}, {"CONCATENATION", 7}, {"CONV_2D", 8}, {"COS", 2}, {"DEPTHWISE_CONV_2D", 7},
    {"DEPTH_TO_SPACE", 2}, {"DEQUANTIZE", 10}, {"DIV", 2}, {"DYNAMIC_UPDATE_SLICE", 6}, {"EMBEDDING_LOOKUP", 6},
    {"EQUAL", 5}, {"EXP", 2}, {"FAKE_QUANT", 2}, {"FILL", 5}, {"FLOOR_DIV", 3}, {"FLOOR_MOD", 2},
    {"FULLY_CONNECTED", 18}, {"GATHER", 8}, {"GATHER_ND", 6}, {"GELU", 3}, {"GREATER", 3}, {"GREATER_EQUAL", 3},
    {"L2_NORMALIZATION", 2}, {"LEAKY_RELU", 2}, {"LESS", 3}, {"LESS_EQUAL", 2}, {"LOG", 2}, {"LOGISTIC", 3},
    {"LOG_SOFTMAX", 2}, {"LSTM", 4}, {"MAXIMUM", 4}, {"MAX_POOL_2D", 3}, {"MEAN", 3}, {"MINIMUM", 4}, {"MIRROR_PAD", 3},
    {"MUL", 8}, {"NOT_EQUAL", 4}, {"PACK", 5}, {"PAD", 6}, {"PADV2", 6}, {"QUANTIZE", 6}, {"RANGE", 2},
    {"REDUCE_MAX", 3}, {"REDUCE_MIN", 3}, {"REDUCE_PROD", 2}, {"RELU", 3}, {"RELU6", 3}, {"RESIZE_BILINEAR", 4},
    {"RESIZE_NEAREST_NEIGHBOR", 4}, {"REVERSE_V2", 4}, {"RNN", 3}, {"RSQRT", 3}, {"SELECT", 4}, {"SELECT_V2", 2},
    {"SIGN", 2}, {"SIN", 2}, {"SLICE", 8}, {"SOFTMAX", 4}, {"SPACE_TO_BATCH_ND", 4}, {"SPACE_TO_DEPTH", 2},
    {"SPARSE_TO_DENSE", 3}, {"SPLIT", 5}, {"SPLIT_V", 3}, {"SQRT", 2}, {"SQUARED_DIFFERENCE", 2}, {"SQUEEZE", 2},
    {"STRIDED_SLICE", 8}, {"SUB", 5}, {"SUM", 3}, {"SVDF", 4}, {"TANH", 3}, {"TILE", 3}, {"TOPK_V2", 3},
    {"TRANSPOSE", 9}, {"TRANSPOSE_CONV", 5}, {"UNIDIRECTIONAL_SEQUENCE_LSTM", 4}, {"UNIDIRECTIONAL_SEQUENCE_RNN", 3},
    {"UNPACK", 6}, {"WHERE", 2}};
// clang-format on

}  // namespace

Status CheckOperatorVersion(std::string_view op, int version) {
  if (version == 1) return {};
  const auto* entry = std::ranges::find(kMaxVersions, op, &MaxVersion::first);
  const int max_version = entry == std::end(kMaxVersions) ? 1 : entry->second;
  if (version >= 1 && version <= max_version) return {};
  return MakeUnsupportedError(
      "operator version {} is unknown; expected 1 to {}. Update Tenon, or use an older converter.", version,
      max_version);
}

}  // namespace tenon
