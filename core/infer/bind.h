// Binding: resolves each node's operator definition, and lowers the file's kinds of state and of call to one kind each.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/ops/op_table.h"
#include "tenon/limits.h"

namespace tenon {

// The state of a fused recurrent layer.
struct VariableTensor {
  int32_t handle;
  Tensor initial_value;
};

struct BoundGraph {
  Graph graph;
  // By handle. The names are the same for every signature of a Model, which is how those share variables.
  std::vector<std::string> variables;
  std::map<TensorId, VariableTensor> variable_tensors;  // Of the root graph, by their index in the file.
  std::vector<int32_t> nested_variable_tensors;         // The handles of those in the subgraphs that it calls.
};

// In the result, composites are inlined and marked, handles are constants, variable tensors are read and assigned like
// any other variable, and each control node has its own bodies. `custom` takes precedence over the builtins, and must
// outlive the result. `variable_shapes` replaces the stored shapes of the variable tensors of `graph`.
Result<BoundGraph> Bind(const Graph& graph, const OpTable& custom, const Limits& limits,
                        const std::map<TensorId, std::vector<int64_t>>& variable_shapes = {});

// Returns the size of `graph` in the unit of Limits::nodes. A subgraph is copied for each call, so its tensors, names
// and attributes count too.
size_t EstimateCopyCost(const Graph& graph);

// Creates a bound node of a builtin operator.
Node MakeBuiltinNode(std::string op, std::vector<TensorId> inputs, std::vector<TensorId> outputs,
                     std::vector<int32_t> sources = {});

}  // namespace tenon
