// Symbolic shape inference, which also tracks the values of small integer tensors and folds what is constant.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "core/graph/graph.h"
#include "core/shape/symbols.h"
#include "tenon/limits.h"

namespace tenon {

// Takes a bound graph whose inputs have shapes. Infers the shape of every computed tensor of known rank, and replaces
// nodes with constant outputs by those constants. Bodies are specialized to their callers.
Result<Graph> InferShapes(Graph graph, Symbols& symbols, const Limits& limits);

// What inference shares among a model's graphs.
struct Inference {
  Status Infer(Graph& graph);

  Symbols& symbols;
  const Limits& limits;
  size_t nodes_visited = 0;
  // If false, a branch whose shapes are invalid is taken to be unreachable, unless all of them are.
  bool requires_every_branch = true;

  // Variables nearly always keep one shape, which is then known at load. That is assumed, and checked.
  bool assume_stored_variable_shapes = true;
  bool variable_assumption_failed = false;
  std::map<int64_t, std::optional<Shape>> variable_shapes;  // By handle.
};

}  // namespace tenon
