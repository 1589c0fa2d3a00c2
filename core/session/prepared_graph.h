// One entry point of a model, after every step that needs no accelerator: bind, infer, rewrite and stage.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/graph/model_file.h"
#include "core/infer/bind.h"
#include "core/infer/inputs.h"
#include "core/infer/sizes.h"
#include "core/ops/op_table.h"
#include "tenon/options.h"
#include "tenon/session.h"

namespace tenon {

struct PreparedGraph {
  // `file` and `operators` must outlive it.
  static Result<PreparedGraph> Create(const ModelFile& file, const ShapeOptions& options, const OpTable& operators);

  // Returns symbolic shapes, with the known extents of `input_shapes` substituted.
  Interface Describe(std::span<const Extents> input_shapes) const;
  // Returns the concrete shapes in `sizes`. Data-dependent shapes stay symbolic unless `has_run`.
  Interface Describe(const GraphSizes& sizes, bool has_run) const;
  // Returns `shapes` with the inputs in `named` replaced.
  Result<std::vector<Extents>> MergeShapes(std::vector<Extents> shapes, const NamedShapes& named) const;

  // Like FindPort, in logarithmic time.
  Result<int> FindInput(std::string_view name) const;
  Result<int> FindOutput(std::string_view name) const;

  std::shared_ptr<const Graph> graph;  // Each output is a tensor of its own, which a run writes.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, int, std::less<>> input_indices, output_indices;  // By each name of a port.
  std::vector<bool> is_sized_at_resize;                                   // For each output.
  InputRules input_rules;
  Symbols symbols;
  std::vector<std::string> variables;
  std::map<TensorId, VariableTensor> variable_tensors;
  std::vector<int32_t> nested_variable_tensors;
};

OpTable MakeOpTable(const std::vector<CustomOperator>& custom_operators);
TensorInfo MakeTensorInfo(const Tensor& tensor, TensorId id, const std::optional<Shape>& shape);

}  // namespace tenon
