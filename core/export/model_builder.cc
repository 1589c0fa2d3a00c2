#include "core/export/model_builder.h"

#include <algorithm>

#include "core/export/kernel_table.h"

namespace tenon::exporter {

void ModelBuilder::BeginNode(uint32_t graph_node) {
  graph_node_ = graph_node;
  if (is_disconnected()) variables_.clear();
}

TensorIndex ModelBuilder::ImportTensor(plugin::Tensor source) {
  if (!source) return kOmitted;
  const bool is_constant = source.is_constant() || source.raw().data != nullptr;
  const auto [entry, is_new] = (is_constant ? constants_ : variables_).try_emplace(source.id());
  if (!is_new) return entry->second;
  Tensor imported = {.type = source.type(),
                     .dims = {std::from_range, source.dims()},
                     .is_constant = is_constant,
                     .graph_tensor = source.id()};
  if (is_constant) imported.data = {source.data<std::byte>(), plugin::GetTensorBytes(source)};
  // Scales on wider integers mean nothing, except for a bias, whose scales are derived from its layer.
  if (source.type() != TENON_BOOL && plugin::GetTypeTraits(source.type()).bits <= 16) {
    imported.scales = source.scales();
    imported.zero_points = source.zero_points();
    imported.quantized_axis = source.raw().quantized_axis;
    imported.block_size = static_cast<int>(source.raw().block_size);
  }
  return entry->second = AddTensor(std::move(imported));
}

int64_t ModelBuilder::GetExtent(int64_t dim) const {
  if (dim >= 0) return dim;
  if (!is_disconnected()) ThrowUnsupported("a dimension is unknown; this node can be written only from a sized graph");
  return model_.placeholder_extent;
}

Dims ModelBuilder::GetExtents(Dims dims) const {
  for (int64_t& dim : dims) dim = GetExtent(dim);
  return dims;
}

TensorIndex ModelBuilder::AddTensor(Tensor tensor) {
  model_.tensors.push_back(std::move(tensor));
  return static_cast<TensorIndex>(model_.tensors.size() - 1);
}

TensorIndex ModelBuilder::AddTensorLike(TensorIndex like, Dims dims) {
  const Tensor& source = tensor(like);
  return AddTensor({source.type, std::move(dims), source.scales, source.zero_points, source.quantized_axis});
}

TensorIndex ModelBuilder::AddIntegers(const Dims& values, Dims dims, TenonType type) {
  const auto data = type == TENON_INT64 ? std::as_bytes(Store(values))
                                        : std::as_bytes(Store(std::vector<int32_t>(values.begin(), values.end())));
  return AddTensor({.type = type, .dims = std::move(dims), .is_constant = true, .data = data});
}

TensorIndex ModelBuilder::AddScalar(float value) {
  return AddTensor({.is_constant = true, .data = std::as_bytes(Store(std::vector{value}))});
}

TensorIndex ModelBuilder::AddDecodedConstant(TensorIndex constant) {
  const auto [entry, is_new] = decoded_constants_.try_emplace(constant);
  if (is_new) entry->second = AddTensor({.dims = tensor(constant).dims, .is_constant = true, .decoded_from = constant});
  return entry->second;
}

void ModelBuilder::AddOperator(Operator op) {
  op.version = SelectVersion(model_, op);
  op.graph_node = graph_node_;
  model_.operators.push_back(std::move(op));
}

TensorIndex ModelBuilder::Apply(std::string_view op, std::vector<TensorIndex> inputs) {
  const TensorIndex output = AddTensorLike(inputs[0]);
  AddOperator({op, std::move(inputs), {output}});
  return output;
}

void ModelBuilder::AddReshape(TensorIndex input, TensorIndex output) {
  Dims target = tensor(output).dims;
  const auto is_unknown = [](int64_t dim) { return dim < 0; };
  if (is_disconnected() || std::ranges::count_if(target, is_unknown) > 1) target = GetExtents(target);
  std::ranges::replace_if(target, is_unknown, -1);
  AddOperator({"RESHAPE", {input, AddIntegers(target)}, {output}, {{"new_shape", target}}});
}

TensorIndex ModelBuilder::Reshape(TensorIndex input, const Dims& dims) {
  if (tensor(input).dims == dims) return input;
  if (tensor(input).is_constant) {
    Tensor reshaped = tensor(input);
    reshaped.dims = dims;
    return AddTensor(std::move(reshaped));
  }
  const TensorIndex output = AddTensorLike(input, dims);
  AddReshape(input, output);
  return output;
}

}  // namespace tenon::exporter
