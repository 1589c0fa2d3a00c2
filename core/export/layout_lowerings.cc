// Operators that move elements. Their operands are rewritten from the resolved attributes where those are known, and
// axes are merged where the rank exceeds LiteRT's.
#include <algorithm>
#include <numeric>

#include "core/export/kernel_table.h"
#include "core/export/lowerings.h"

namespace tenon::exporter {
namespace {

bool ExceedsKernelRank(const Operator& op, const Dims& dims) { return std::ssize(dims) > FindKernel(op.op)->max_rank; }

// The first axis of each run, where only consecutive axes that the operator leaves unchanged share a run.
template <class IsUnchanged>
std::vector<int> FindRunStarts(const Operator& op, const Dims& dims, const IsUnchanged& is_unchanged) {
  std::vector<int> run_starts;
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    const bool is_merged = axis > 0 && ExceedsKernelRank(op, dims) && is_unchanged(axis - 1) && is_unchanged(axis);
    if (!is_merged) run_starts.push_back(axis);
  }
  return run_starts;
}

struct SliceAxis {
  int64_t begin = 0;
  int64_t step = 1;
  int64_t count = TENON_UNKNOWN;
};

std::vector<SliceAxis> ReadSliceAxes(plugin::Node node) {
  std::vector<SliceAxis> axes(node.input(0).rank());
  for (const auto& [name, field] :
       {std::pair("begin", &SliceAxis::begin), {"step", &SliceAxis::step}, {"count", &SliceAxis::count}}) {
    const std::span<const int64_t> values = node.Resolved(name);
    for (size_t axis = 0; axis < axes.size(); ++axis) axes[axis].*field = values.empty() ? TENON_UNKNOWN : values[axis];
  }
  return axes;
}

bool IsKnown(const SliceAxis& axis) {
  return axis.begin != TENON_UNKNOWN && axis.step != TENON_UNKNOWN && axis.count != TENON_UNKNOWN;
}

// For a SLICE whose size is -1 on an unknown axis. A mask says the same without arithmetic on shapes.
void ConvertToStridedSlice(ModelBuilder& builder, Operator& op, const std::vector<SliceAxis>& axes) {
  if (std::ranges::contains(axes, TENON_UNKNOWN, &SliceAxis::begin)) return;
  Dims begins;
  Dims ends;
  int64_t end_mask = 0;
  for (const SliceAxis& axis : axes) {
    if (axis.count == TENON_UNKNOWN) end_mask |= int64_t{1} << begins.size();
    begins.push_back(axis.begin);
    ends.push_back(axis.begin + std::max<int64_t>(axis.count, 0));
  }
  op = {
      "STRIDED_SLICE",
      {op.inputs[0], builder.AddIntegers(begins), builder.AddIntegers(ends), builder.AddIntegers(Dims(axes.size(), 1))},
      op.outputs,
      {{"end_mask", end_mask}}};
}

void AddSlice(ModelBuilder& builder, Operator op, const std::vector<SliceAxis>& axes) {
  Dims begins;
  Dims ends;
  Dims steps;
  Dims counts;
  int64_t end_mask = 0;
  for (SliceAxis axis : axes) {
    if (axis.count <= 1) axis = {axis.count == 0 ? 0 : axis.begin, 1, axis.count};
    const int64_t end = axis.begin + (axis.count - 1) * axis.step + (axis.step > 0 ? 1 : -1);
    if (end < 0) end_mask |= int64_t{1} << begins.size();
    begins.push_back(axis.begin);
    ends.push_back(end);
    steps.push_back(axis.step);
    counts.push_back(axis.count);
  }
  op.inputs = {op.inputs[0], builder.AddIntegers(begins), builder.AddIntegers(op.op == "SLICE" ? counts : ends)};
  if (op.op == "STRIDED_SLICE") op.inputs.push_back(builder.AddIntegers(steps));
  op.attributes = {{"end_mask", end_mask}};
  if (builder.is_disconnected()) builder.tensor(op.outputs[0]).dims = counts;
  AddOperatorWithDims(builder, std::move(op), counts);
}

}  // namespace

void LowerReshape(ModelBuilder& builder, plugin::Node node, Operator op) {
  Tensor& input = builder.tensor(op.inputs[0]);
  Tensor& output = builder.tensor(op.outputs[0]);
  const auto unknown_count = std::ranges::count_if(output.dims, [](int64_t dim) { return dim < 0; });
  if (builder.is_disconnected() && (unknown_count > 0 || !node.input(0).is_sized())) {
    // Placeholders would give the two different element counts.
    (input.is_constant ? output : input).dims = input.is_constant ? input.dims : output.dims;
  }
  const bool has_explicit_target = op.op == "SQUEEZE"
                                       ? !node.Ints("squeeze_dims").empty()
                                       : op.op == "EXPAND_DIMS" || (node.input(1) && node.input(1).rank() == 1);
  if (unknown_count > 1 && !builder.is_disconnected() && has_explicit_target) {
    builder.AddOperator(std::move(op));
  } else {
    builder.AddReshape(op.inputs[0], op.outputs[0]);
  }
}

void LowerTranspose(ModelBuilder& builder, plugin::Node node, Operator op) {
  const Dims dims = builder.tensor(op.inputs[0]).dims;
  const std::optional<Dims> permutation = FindResolved(builder, node, "permutation", op.inputs[1]);
  if (permutation) op.inputs[1] = builder.AddIntegers(*permutation);
  if (!permutation || !ExceedsKernelRank(op, dims)) return builder.AddOperator(std::move(op));

  // Axes of extent 1 are dropped, and axes that stay consecutive are merged.
  Dims order = *permutation;
  std::erase_if(order, [&](int64_t axis) { return dims[axis] == 1; });
  std::vector<int> starts;  // In the output's order.
  for (size_t i = 0; i < order.size(); ++i) {
    const bool is_consecutive =
        i > 0 && order[i] > order[i - 1] &&
        std::all_of(&dims[order[i - 1] + 1], &dims[order[i]], [](int64_t dim) { return dim == 1; });
    if (!is_consecutive) starts.push_back(static_cast<int>(order[i]));
  }
  if (starts.size() <= 1) return builder.AddReshape(op.inputs[0], op.outputs[0]);
  *std::ranges::min_element(starts) = 0;
  const Dims merged = MergeAxes(builder, dims, starts);
  Dims merged_permutation;
  Dims transposed;
  for (const int start : starts) {
    merged_permutation.push_back(std::ranges::count_if(starts, [&](int other) { return other < start; }));
    transposed.push_back(merged[merged_permutation.back()]);
  }
  op.inputs = {builder.Reshape(op.inputs[0], merged), builder.AddIntegers(merged_permutation)};
  AddOperatorWithDims(builder, std::move(op), transposed);
}

void LowerSlice(ModelBuilder& builder, plugin::Node node, Operator op) {
  const Dims dims = builder.tensor(op.inputs[0]).dims;
  std::vector<SliceAxis> axes = ReadSliceAxes(node);
  const std::vector<int> run_starts =
      FindRunStarts(op, dims, [&](int axis) { return axes[axis].step == 1 && axes[axis].count == dims[axis]; });
  const bool is_merged = run_starts.size() < dims.size();
  if (!builder.is_disconnected() && !std::ranges::all_of(axes, IsKnown)) {
    if (op.op == "SLICE" && node.input(1).is_constant() && node.input(2).is_constant())
      ConvertToStridedSlice(builder, op, axes);
    return builder.AddOperator(std::move(op));
  }
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!IsKnown(axes[axis])) axes[axis] = {.count = builder.GetExtent(dims[axis])};
  }
  if (is_merged) {
    const Dims merged = MergeAxes(builder, dims, run_starts);
    for (size_t run = 0; run < merged.size(); ++run) {
      axes[run] = axes[run_starts[run]];
      if (merged[run] != builder.GetExtent(dims[run_starts[run]])) axes[run].count = merged[run];
    }
    axes.resize(merged.size());
    op.inputs[0] = builder.Reshape(op.inputs[0], merged);
  }
  AddSlice(builder, std::move(op), axes);
}

void LowerPad(ModelBuilder& builder, plugin::Node node, Operator op) {
  if (op.input(2) == kOmitted) op.inputs.resize(2);
  const std::optional<Dims> amounts = FindResolved(builder, node, "padding", op.inputs[1]);
  if (!amounts) return builder.AddOperator(std::move(op));
  const Dims dims = builder.tensor(op.inputs[0]).dims;
  const std::vector<int> run_starts =
      FindRunStarts(op, dims, [&](int axis) { return (*amounts)[2 * axis] == 0 && (*amounts)[2 * axis + 1] == 0; });
  Dims merged_amounts;
  for (const int axis : run_starts) merged_amounts.append_range(std::span(*amounts).subspan(2 * axis, 2));
  op.inputs[1] = builder.AddIntegers(merged_amounts, {std::ssize(run_starts), 2});
  if (run_starts.size() == dims.size()) return builder.AddOperator(std::move(op));
  op.inputs[0] = builder.Reshape(op.inputs[0], MergeAxes(builder, dims, run_starts));
  const Dims padded = MergeAxes(builder, builder.tensor(op.outputs[0]).dims, run_starts);
  AddOperatorWithDims(builder, std::move(op), padded);
}

void RestoreKnownExtents(ModelBuilder& builder, TensorIndex result, TensorIndex output) {
  const Dims dims = builder.tensor(output).dims;
  if (std::ranges::count_if(dims, [](int64_t dim) { return dim < 0; }) <= 1) return builder.AddReshape(result, output);
  const TensorIndex shape = builder.AddTensor({TENON_INT32, {std::ssize(dims)}});
  builder.AddOperator({"SHAPE", {result}, {shape}, {{"type", int64_t{TENON_INT32}}}});
  std::vector<TensorIndex> extents;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    extents.push_back(dims[axis] < 0 ? builder.AddTensorLike(shape, {1}) : builder.AddIntegers({dims[axis]}));
    if (dims[axis] < 0) builder.AddOperator({"GATHER", {shape, builder.AddIntegers({axis})}, {extents.back()}});
  }
  const TensorIndex target = builder.AddTensorLike(shape);
  builder.AddOperator({"CONCATENATION", extents, {target}});
  builder.AddOperator({"RESHAPE", {result, target}, {output}});
}

// Chooses placeholders that the block divides.
void LowerSpaceToBatch(ModelBuilder& builder, plugin::Node node, Operator op) {
  const std::optional<Dims> block = FindResolved(builder, node, "block", op.inputs[1]);
  if (block && builder.is_disconnected()) {
    const Dims margins = FindResolved(builder, node, "margins", op.inputs[2]).value_or(Dims(2 * block->size()));
    const bool moves_to_batch = op.op == "SPACE_TO_BATCH_ND";
    Dims& dims = builder.tensor(op.inputs[0]).dims;
    for (size_t i = 0; i < block->size(); ++i) {
      const int axis = moves_to_batch ? static_cast<int>(i) + 1 : 0;
      if (node.input(0).dim(axis) >= 0) continue;
      const int64_t padding = moves_to_batch ? margins[2 * i] + margins[2 * i + 1] : 0;
      dims[axis] = (builder.GetExtent(dims[axis]) + padding) * (*block)[i] - padding;
    }
  }
  builder.AddOperator(std::move(op));
}

// LiteRT reverses only consecutive axes at once.
void LowerReverse(ModelBuilder& builder, plugin::Node node, Operator op) {
  const std::optional<Dims> axes = FindResolved(builder, node, "axes", op.inputs[1]);
  if (!axes) return builder.AddOperator(std::move(op));
  if (axes->empty()) return builder.AddReshape(op.inputs[0], op.outputs[0]);
  TensorIndex input = op.inputs[0];
  for (const int64_t axis : std::span(*axes).subspan(1))
    input = builder.Apply(op.op, {input, builder.AddIntegers({axis})});
  builder.AddOperator({op.op, {input, builder.AddIntegers({axes->front()})}, op.outputs});
}

// DYNAMIC_UPDATE_SLICE would clamp an index that is out of range. Gathering its start from a table reports one.
void LowerSetItem(ModelBuilder& builder, plugin::Node node, Operator op) {
  const int64_t rank = node.input(0).rank();
  const int64_t item_count = builder.GetExtent(node.input(0).dim(0));
  Dims starts(item_count * rank);
  for (int64_t item = 0; item < item_count; ++item) starts[item * rank] = item;
  const TensorIndex table = builder.AddIntegers(starts, {item_count, rank});
  const TensorIndex start = builder.AddTensorLike(table, {rank});
  builder.AddOperator({"GATHER", {table, builder.Reshape(op.inputs[2], {})}, {start}});
  builder.AddOperator({"DYNAMIC_UPDATE_SLICE", {op.inputs[0], op.inputs[1], start}, op.outputs});
}

}  // namespace tenon::exporter
