#include "core/batch/batching_rules.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "core/infer/bind.h"
#include "core/infer/fold.h"
#include "core/ops/op_def.h"
#include "core/rewrite/rules.h"

namespace tenon::batching {
namespace {

using rules::GetResolvedAttribute;

std::vector<TensorId> ListPerSampleInputs(const BatchBuilder& builder, const Node& node) {
  return {std::from_range, node.inputs | std::views::filter([&](TensorId id) { return builder.is_per_sample(id); })};
}

// Adds `node` with its per-sample inputs and its outputs in `layout`.
void AddInLayout(BatchBuilder& builder, Node node, Layout layout) {
  for (TensorId& id : node.inputs) {
    if (builder.is_per_sample(id)) id = builder.GetBatch(id, layout);
  }
  builder.AddBatchedNode(std::move(node), layout);
}

// Like AddInLayout, but also repeats the shared tensors among the first `input_count` inputs for each sample.
void AddWithRepeatedInputs(BatchBuilder& builder, Node node, size_t input_count, Layout layout) {
  for (TensorId& id : node.inputs | std::views::take(input_count)) id = builder.GetBatch(id, layout);
  builder.AddBatchedNode(std::move(node), layout);
}

Node ReplaceOperator(const Node& node, const char* op, std::vector<TensorId> inputs) {
  return MakeBuiltinNode(op, std::move(inputs), node.outputs, node.sources);
}

Shape PadToRank(Shape shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Extents ShiftAxes(ExtentsView axes) {
  Extents shifted = axes.Copy();
  for (int64_t& axis : shifted) ++axis;
  return shifted;
}

// Returns the int32 vector `prefix`, followed by the values of the shared integer tensor `operand` from index `first`.
TensorId PrependValues(BatchBuilder& builder, TensorId prefix, TensorId operand, int64_t first = 0) {
  const bool is_wide = builder.tensor(operand).type == DataType::kInt64;
  const Tensor vector = {.name = "batch shape", .type = is_wide ? DataType::kInt64 : DataType::kInt32};
  TensorId values =
      builder.AddOperator("RESHAPE", {builder.AddCast(operand, vector.type), builder.AddConstant({-1})}, vector);
  if (first > 0) {
    values = builder.AddOperator("SLICE", {values, builder.AddConstant({first}), builder.AddConstant({-1})}, vector);
  }
  return builder.AddOperator("CONCATENATION", {builder.AddCast(prefix, vector.type), values}, vector);
}

void BatchTrailingAxes(BatchBuilder& builder, Node node, size_t axis_count) {
  const Shape& shape = builder.sample_shape(ListPerSampleInputs(builder, node).front());
  if (shape.size() > axis_count) return BatchLeadingAxis(builder, std::move(node));
  AddInLayout(builder, std::move(node), Layout::kStacked);
}

// The last `core_rank` axes do not broadcast.
void BatchBroadcast(BatchBuilder& builder, Node node, size_t core_rank) {
  const Shape& output = builder.sample_shape(node.outputs[0]);
  const auto get_padded_shape = [&](TensorId id) { return PadToRank(builder.sample_shape(id), output.size()); };
  // Axis 0 can absorb the batch if it broadcasts for every shared input, and for no other.
  const auto can_merge = [&](TensorId id) {
    return get_padded_shape(id)[0] == (builder.is_per_sample(id) ? output[0] : Dim(1));
  };
  const auto is_stacked = [&](TensorId id) { return builder.HasBatch(id, MakeForm(output, Layout::kStacked)); };
  const std::vector<TensorId> per_sample_inputs = ListPerSampleInputs(builder, node);
  const bool merges = output.size() > core_rank && std::ranges::all_of(node.inputs, can_merge) &&
                      (output[0] == 1 || std::ranges::none_of(per_sample_inputs, is_stacked));
  const auto has_full_rank = [&](TensorId id) { return builder.sample_shape(id).size() == output.size(); };
  if (merges && std::ranges::all_of(per_sample_inputs, has_full_rank))
    return BatchLeadingAxis(builder, std::move(node));

  const Layout layout = merges ? Layout::kMerged : Layout::kStacked;
  for (TensorId& id : node.inputs) {
    if (builder.is_per_sample(id)) id = builder.GetBatch(id, MakeForm(get_padded_shape(id), layout));
  }
  builder.AddBatchedNode(std::move(node), layout);
}

// Replaces a view operator by a RESHAPE that gives each sample `shape`.
void AddReshape(BatchBuilder& builder, const Node& node, const Shape& shape) {
  const TensorId input = node.inputs[0];
  const Layout layout = shape.empty() ? Layout::kStacked : Layout::kMerged;
  const TensorId target = builder.AddReshapeTarget(input, MakeForm(shape, layout));
  builder.AddBatchedNode(ReplaceOperator(node, "RESHAPE", {builder.GetAnyBatch(input), target}), layout);
}

// Old files store the target in an option.
TensorId GetReshapeTarget(BatchBuilder& builder, const Node& reshape) {
  const TensorId operand = reshape.inputs.size() > 1 ? reshape.inputs[1] : kNoTensor;
  if (operand != kNoTensor && builder.sample_shape(operand).size() == 1 &&
      kIntegers.Contains(builder.tensor(operand))) {
    return operand;
  }
  return builder.AddConstant(ExtentsView(reshape.attributes.Ints("new_shape")).Copy());
}

// Whether a SLICE or STRIDED_SLICE has the same elements on axis 0 of its input and output. That axis must be neither
// dropped nor displaced by a new one.
bool SlicesWholeLeadingAxis(const BatchBuilder& builder, const Node& node) {
  const Shape& input = builder.sample_shape(node.inputs[0]);
  const Shape& output = builder.sample_shape(node.outputs[0]);
  return !input.empty() && !output.empty() && input[0] == output[0] && GetResolvedAttribute(node, "begin")[0] == 0 &&
         GetResolvedAttribute(node, "step")[0] == 1;
}

}  // namespace

void BatchLeadingAxis(BatchBuilder& builder, Node node) {
  const std::vector<TensorId> inputs = ListPerSampleInputs(builder, node);
  // The order of axis 0 is irrelevant, so an interleaved input stays interleaved. A convolution between
  // SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND then needs no transposes, and can become a dilated one.
  const int64_t block_count = builder.GetBlockCount(inputs.front());
  for (TensorId& id : node.inputs) {
    if (builder.is_per_sample(id)) id = builder.GetInterleavedBatch(id, block_count);
  }
  builder.AddInterleavedNode(std::move(node), block_count);
}

void BatchVectors(BatchBuilder& builder, Node node) { BatchTrailingAxes(builder, std::move(node), 1); }
void BatchMatrices(BatchBuilder& builder, Node node) { BatchTrailingAxes(builder, std::move(node), 2); }
void BatchElementwise(BatchBuilder& builder, Node node) { BatchBroadcast(builder, std::move(node), 0); }
void BatchBroadcastVectors(BatchBuilder& builder, Node node) { BatchBroadcast(builder, std::move(node), 1); }
void BatchBroadcastMatrices(BatchBuilder& builder, Node node) { BatchBroadcast(builder, std::move(node), 2); }

void BatchAlongAxisOperand(BatchBuilder& builder, Node node) {
  const Extents axes = node.resolved.front().values;
  const bool is_scalar = builder.sample_shape(ListPerSampleInputs(builder, node).front()).empty();
  if (!is_scalar && !std::ranges::contains(axes, 0)) return BatchLeadingAxis(builder, std::move(node));
  const size_t operand = node.op == "SPLIT" ? 0 : node.inputs.size() - 1;
  node.inputs[operand] = builder.AddConstant(ShiftAxes(axes));
  AddInLayout(builder, std::move(node), Layout::kStacked);
}

void BatchAlongAxisOption(BatchBuilder& builder, Node node) {
  const int64_t axis = GetResolvedAttribute(node, "axis")[0];
  node.attributes.Set("axis", axis == 0 ? 1 : axis);
  const size_t input_count = node.op == "ONE_HOT" ? 1 : node.inputs.size();
  AddWithRepeatedInputs(builder, std::move(node), input_count, axis == 0 ? Layout::kStacked : Layout::kMerged);
}

void BatchAddN(BatchBuilder& builder, Node node) {
  const size_t input_count = node.inputs.size();
  AddWithRepeatedInputs(builder, std::move(node), input_count, Layout::kStacked);
}

void BatchAttention(BatchBuilder& builder, Node node) {
  const bool has_per_sample_mask = node.inputs.size() > 3 && builder.is_per_sample(node.inputs[3]);
  AddWithRepeatedInputs(builder, std::move(node), has_per_sample_mask ? 4 : 3, Layout::kMerged);
}

void BatchSpaceToBatch(BatchBuilder& builder, Node node) {
  const int64_t block_count = ElementCount(GetResolvedAttribute(node, "block"));
  node.inputs[0] = builder.GetBatch(node.inputs[0], Layout::kMerged);
  builder.AddInterleavedNode(std::move(node), block_count);
}

void BatchBatchToSpace(BatchBuilder& builder, Node node) {
  node.inputs[0] = builder.GetInterleavedBatch(node.inputs[0], ElementCount(GetResolvedAttribute(node, "block")));
  builder.AddBatchedNode(std::move(node), Layout::kMerged);
}

void BatchBroadcastTo(BatchBuilder& builder, Node node) {
  const Shape padded = PadToRank(builder.sample_shape(node.inputs[0]), builder.sample_shape(node.outputs[0]).size());
  node.inputs = {builder.GetBatch(node.inputs[0], MakeForm(padded, Layout::kStacked)),
                 PrependValues(builder, builder.GetBatchSize(), node.inputs[1])};
  builder.AddBatchedNode(std::move(node), Layout::kStacked);
}

void BatchExpandDims(BatchBuilder& builder, Node node) {
  const Shape& input = builder.sample_shape(node.inputs[0]);
  const int64_t axis = GetIntegerAt(GetConstantView(builder.tensor(node.inputs[1])), 0);
  if (axis != 0 && axis != -std::ssize(input) - 1) return BatchLeadingAxis(builder, std::move(node));
  AddReshape(builder, node, PadToRank(input, input.size() + 1));
}

void BatchSqueeze(BatchBuilder& builder, Node node) {
  const Shape& input = builder.sample_shape(node.inputs[0]);
  const std::span<const int64_t> listed = node.attributes.Ints("squeeze_dims");
  const auto is_squeezed = [&](int64_t axis) {
    return listed.empty()
               ? input[axis] == 1
               : std::ranges::contains(listed, axis) || std::ranges::contains(listed, axis - std::ssize(input));
  };
  // With no axes listed, SQUEEZE would also drop a batch of 1.
  if (!listed.empty() && !is_squeezed(0)) return BatchLeadingAxis(builder, std::move(node));
  Shape squeezed;
  for (const auto& [axis, dim] : std::views::enumerate(input)) {
    if (!is_squeezed(axis)) squeezed.push_back(dim);
  }
  AddReshape(builder, node, squeezed);
}

void BatchReshape(BatchBuilder& builder, Node node) {
  const Shape& output = builder.sample_shape(node.outputs[0]);
  if (IsConstant(output)) return AddReshape(builder, node, output);
  // The sample's target may hold a wildcard, so the batch size is an extent of its own.
  const bool merges = output[0] == 1;
  const TensorId target =
      PrependValues(builder, builder.GetBatchSize(), GetReshapeTarget(builder, node), merges ? 1 : 0);
  builder.AddBatchedNode(ReplaceOperator(node, "RESHAPE", {builder.GetAnyBatch(node.inputs[0]), target}),
                         merges ? Layout::kMerged : Layout::kStacked);
}

void BatchFullyConnected(BatchBuilder& builder, Node node) {
  if (node.attributes.Bool("keep_num_dims")) return BatchVectors(builder, std::move(node));
  node.inputs[0] = builder.GetAnyBatch(node.inputs[0]);  // It is flattened into rows.
  builder.AddBatchedNode(std::move(node), Layout::kMerged);
}

void BatchGather(BatchBuilder& builder, Node node) {
  const int64_t axis = GetResolvedAttribute(node, "axis")[0];
  const int64_t batch_dims = node.attributes.Int("batch_dims");
  const int64_t indices_rank = std::ssize(builder.sample_shape(node.inputs[1]));
  if (!builder.is_per_sample(node.inputs[0])) return BatchTrailingAxes(builder, std::move(node), 0);
  const bool shares_indices = !builder.is_per_sample(node.inputs[1]) && batch_dims == 0;
  if (shares_indices && axis > 0) return BatchLeadingAxis(builder, std::move(node));
  node.attributes.Set("axis", axis + 1);
  if (!shares_indices) node.attributes.Set("batch_dims", (batch_dims < 0 ? batch_dims + indices_rank : batch_dims) + 1);
  AddWithRepeatedInputs(builder, std::move(node), shares_indices ? 1 : 2, Layout::kStacked);
}

// A per-sample table is indexed by one more coordinate: the sample's index.
void BatchGatherNd(BatchBuilder& builder, Node node) {
  if (!builder.is_per_sample(node.inputs[0])) return BatchVectors(builder, std::move(node));
  const Tensor coordinates = {.name = "sample index", .type = DataType::kInt64};
  const TensorId indices = builder.AddCast(builder.GetBatch(node.inputs[1], Layout::kStacked), coordinates.type);
  Shape column = MakeForm(builder.sample_shape(node.inputs[1]), Layout::kStacked);
  column.back() = 1;
  Extents along_first_axis(column.size(), 1);
  along_first_axis[0] = -1;

  TensorId sample_indices =
      builder.AddOperator("RANGE", {builder.AddConstant({0}), builder.GetBatchSize(), builder.AddConstant({1})},
                          {.name = coordinates.name, .type = DataType::kInt32});
  sample_indices = builder.AddCast(sample_indices, coordinates.type);
  sample_indices = builder.AddOperator("RESHAPE", {sample_indices, builder.AddConstant(along_first_axis)}, coordinates);
  sample_indices = builder.AddOperator("BROADCAST_TO", {sample_indices, builder.AddBatchShape(column)}, coordinates);
  node.inputs = {builder.GetBatch(node.inputs[0], Layout::kStacked),
                 builder.AddOperator("CONCATENATION", {sample_indices, indices}, coordinates, {{"axis", int64_t{-1}}})};
  builder.AddBatchedNode(std::move(node), Layout::kStacked);
}

void BatchPad(BatchBuilder& builder, Node node) {
  const ExtentsView padding = GetResolvedAttribute(node, "padding");
  if (!padding.empty() && padding[0] == 0 && padding[1] == 0) return BatchLeadingAxis(builder, std::move(node));
  node.inputs[1] = PrependValues(builder, builder.AddConstant({0, 0}), node.inputs[1]);
  AddInLayout(builder, std::move(node), Layout::kStacked);
}

// Reducing a leading axis of 1 changes no value, so that axis can hold the batch instead.
void BatchReduction(BatchBuilder& builder, Node node) {
  const ExtentsView axes = GetResolvedAttribute(node, "axes");
  if (axes.size() < 2 || axes[0] != 0 || builder.sample_shape(node.inputs[0])[0] != 1) {
    return BatchAlongAxisOperand(builder, std::move(node));
  }
  const Layout layout = node.attributes.Bool("keep_dims") ? Layout::kMerged : Layout::kStacked;
  node.inputs = {builder.GetBatch(node.inputs[0], Layout::kMerged),
                 builder.AddConstant(Extents(axes.begin() + 1, axes.end()))};
  builder.AddBatchedNode(std::move(node), layout);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature of every BatchingRule.
void BatchSelect(BatchBuilder& builder, Node node) {
  BatchElementwise(builder, ReplaceOperator(node, "SELECT_V2", node.inputs));
}

// The result is one sample's shape, which all samples share.
void BatchShape(BatchBuilder& builder, Node node) {
  builder.AddSharedNode(ReplaceOperator(node, "CAST", {builder.AddShape(builder.sample_shape(node.inputs[0]))}));
}

void BatchSlice(BatchBuilder& builder, Node node) {
  if (SlicesWholeLeadingAxis(builder, node)) {
    node.inputs[2] = PrependValues(builder, builder.AddConstant({-1}), node.inputs[2], 1);
    return BatchLeadingAxis(builder, std::move(node));
  }
  node.inputs[1] = PrependValues(builder, builder.AddConstant({0}), node.inputs[1]);
  node.inputs[2] = PrependValues(builder, builder.AddConstant({-1}), node.inputs[2]);
  AddInLayout(builder, std::move(node), Layout::kStacked);
}

void BatchStridedSlice(BatchBuilder& builder, Node node) {
  constexpr std::array kAxisMasks = {"ellipsis_mask", "new_axis_mask", "shrink_axis_mask"};
  constexpr std::array kBoundMasks = {"begin_mask", "end_mask"};
  Attributes& options = node.attributes;
  const bool merges = std::ranges::none_of(kAxisMasks, [&](const char* mask) { return options.Int(mask) % 2 != 0; }) &&
                      SlicesWholeLeadingAxis(builder, node);
  const int shift = merges ? 0 : 1;
  for (const char* mask : kAxisMasks) options.Set(mask, options.Int(mask) << shift);
  for (const char* mask : kBoundMasks) options.Set(mask, options.Int(mask) << shift | 1);
  if (merges) return BatchLeadingAxis(builder, std::move(node));
  for (const size_t operand : {1, 2, 3}) {
    node.inputs[operand] = PrependValues(builder, builder.AddConstant({operand == 3 ? 1 : 0}), node.inputs[operand]);
  }
  AddInLayout(builder, std::move(node), Layout::kStacked);
}

void BatchTile(BatchBuilder& builder, Node node) {
  node.inputs[1] = PrependValues(builder, builder.AddConstant({1}), node.inputs[1]);
  AddInLayout(builder, std::move(node), Layout::kStacked);
}

void BatchTranspose(BatchBuilder& builder, Node node) {
  Extents permutation = GetResolvedAttribute(node, "permutation").Copy();
  if (!permutation.empty() && permutation[0] == 0) return BatchLeadingAxis(builder, std::move(node));
  if (permutation.empty() || builder.sample_shape(node.inputs[0])[0] != 1) {
    permutation = ShiftAxes(permutation);
    permutation.insert(permutation.begin(), 0);
    node.inputs[1] = builder.AddConstant(permutation);
    return AddInLayout(builder, std::move(node), Layout::kStacked);
  }
  // Moving an axis of 1 moves no element, so the axis stays first and holds the batch.
  Shape form = builder.sample_shape(node.outputs[0]);
  const auto position = std::ranges::find(permutation, 0) - permutation.begin();
  std::rotate(permutation.begin(), permutation.begin() + position, permutation.begin() + position + 1);
  std::rotate(form.begin(), form.begin() + position, form.begin() + position + 1);
  node.inputs = {builder.GetBatch(node.inputs[0], Layout::kMerged), builder.AddConstant(permutation)};
  builder.AddBatchedNode(std::move(node), form);
}

// The shape rule replaces the batch size of a constant output shape by the input's, but not that of a computed one.
void BatchTransposedConvolution(BatchBuilder& builder, Node node) {
  if (!builder.tensor(node.inputs[0]).is_constant()) {
    const TensorId batch_size = builder.AddBatchShape({builder.sample_shape(node.inputs[2])[0]});
    node.inputs[0] = PrependValues(builder, batch_size, node.inputs[0], 1);
  }
  BatchLeadingAxis(builder, std::move(node));
}

void BatchUpdateSlice(BatchBuilder& builder, Node node) {
  node.inputs[2] = PrependValues(builder, builder.AddConstant({0}), node.inputs[2]);
  AddWithRepeatedInputs(builder, std::move(node), 2, Layout::kStacked);
}

}  // namespace tenon::batching
