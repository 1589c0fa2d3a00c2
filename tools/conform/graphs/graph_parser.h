// Parses graph text into a graph whose operators are not yet bound.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/conform/graphs/graph_text.h"

namespace tenon::conform {

// Adjusts sizes for a device that declines the default ones.
struct SizeAdjustment {
  SymbolValues Apply(const SymbolValues& symbol_values) const {
    return {limits_batch_to_one ? std::min<int64_t>(symbol_values.n, 1) : symbol_values.n, symbol_values.h * multiple,
            symbol_values.w * multiple, symbol_values.ones};
  }

  bool limits_batch_to_one = false;
  int64_t multiple = 1;
};

struct GraphSpec {
  std::string graph_text;
  const Encoding* encoding = nullptr;
  std::optional<SymbolValues> fixed;  // Makes the graph static, at that size.
  uint64_t seed = 0;
  bool is_low_precision = false;     // See MakeRandomValues.
  bool reverses_tensor_ids = false;  // Numbers the tensors from last to first.
  SizeAdjustment adjustment;
};

// Describes how to generate a graph input for any SymbolValues.
struct InputSpec {
  std::vector<std::string> dims;
  Range range;
  std::optional<std::vector<std::string>> values;  // Of a shape operand. Others are random.
  bool is_shape_only = false;                      // Has no data; shape operands are computed from its extent.
};

struct ParsedGraph {
  Graph graph;
  std::vector<InputSpec> input_specs;  // One for each input.
};

// `result_ranges` holds the value range of each tensor of the float32 graph, for quantizing results. It may be empty.
ParsedGraph ParseGraphText(const GraphSpec& spec, std::span<const Range> result_ranges);

Extents EvaluateTerms(std::span<const std::string> terms, const SymbolValues& symbol_values);

}  // namespace tenon::conform
