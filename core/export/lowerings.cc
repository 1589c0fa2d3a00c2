#include "core/export/lowerings.h"

#include <algorithm>

namespace tenon::exporter {

std::optional<Dims> FindResolved(ModelBuilder& builder, plugin::Node node, std::string_view name, TensorIndex input) {
  const std::span<const int64_t> values = node.Resolved(name);
  const Tensor& operand = builder.tensor(input);
  const bool is_missing = values.empty() && !operand.data.empty();
  if (!operand.is_constant || is_missing || std::ranges::contains(values, TENON_UNKNOWN)) return std::nullopt;
  return Dims(std::from_range, values);
}

Dims MergeAxes(const ModelBuilder& builder, const Dims& dims, const std::vector<int>& run_starts) {
  Dims merged = {1};
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    if (axis > 0 && std::ranges::contains(run_starts, axis)) merged.push_back(1);
    merged.back() *= builder.GetExtent(dims[axis]);
  }
  return merged;
}

void AddOperatorWithDims(ModelBuilder& builder, Operator op, const Dims& dims) {
  const TensorIndex output = op.outputs[0];
  const TensorIndex result = builder.tensor(output).dims == dims ? output : builder.AddTensorLike(output, dims);
  op.outputs[0] = result;
  builder.AddOperator(std::move(op));
  if (result != output) builder.AddReshape(result, output);
}

}  // namespace tenon::exporter
