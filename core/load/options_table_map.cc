#include "core/load/options_table_map.h"

#include <algorithm>
#include <utility>

namespace tenon {
namespace {

// Most tables are named after their operator. These are the others.
constexpr std::pair<std::string_view, std::string_view> kOptionsTableMap[] = {
    {"AVERAGE_POOL_2D", "Pool2D"},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", "BidirectionalLstm"},
    {"BIDIRECTIONAL_SEQUENCE_RNN", "BidirectionalRnn"},
    {"CONV_3D_TRANSPOSE", "Conv3D"},
    {"L2_NORMALIZATION", "L2Norm"},
    {"L2_POOL_2D", "Pool2D"},
    {"MAX_POOL_2D", "Pool2D"},
    {"MEAN", "Reducer"},
    {"MULTINOMIAL", "Random"},
    {"RANDOM_STANDARD_NORMAL", "Random"},
    {"RANDOM_UNIFORM", "Random"},
    {"REDUCE_ALL", "Reducer"},
    {"REDUCE_ANY", "Reducer"},
    {"REDUCE_MAX", "Reducer"},
    {"REDUCE_MIN", "Reducer"},
    {"REDUCE_PROD", "Reducer"},
    {"STABLEHLO_CASE", "Case"},
    {"STABLEHLO_COMPOSITE", "Composite"},
    {"STABLEHLO_GATHER", "HloGather"},
    {"STABLEHLO_PAD", "HloPad"},
    {"STABLEHLO_REDUCE_WINDOW", "HloReduceWindow"},
    {"STABLEHLO_RNG_BIT_GENERATOR", "HloRng"},
    {"STABLEHLO_SCATTER", "HloScatter"},
    {"STABLEHLO_WHILE", "While"},
    {"SUM", "Reducer"},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", "SequenceLstm"},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRnn"},
};

bool IsNamedAfter(std::string_view table, std::string_view op) {
  for (const char letter : op) {
    if (letter == '_') continue;
    constexpr int kLowerCaseBit = 'a' - 'A';
    if (table.empty() || (table.front() | kLowerCaseBit) != (letter | kLowerCaseBit)) return false;
    table.remove_prefix(1);
  }
  return table.empty();
}

}  // namespace

bool AcceptsOptionsTable(std::string_view op, std::string_view table) {
  table = table.substr(0, table.rfind("Options"));
  return IsNamedAfter(table, op) || std::ranges::contains(kOptionsTableMap, std::pair(op, table));
}

}  // namespace tenon
