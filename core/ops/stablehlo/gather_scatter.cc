// STABLEHLO_GATHER reads windows of its operand, from where a tensor of indices says; STABLEHLO_SCATTER updates them.
#include <algorithm>
#include <ranges>

#include "core/ops/indexing/combiner.h"
#include "core/ops/indexing/indices.h"
#include "core/ops/layout/common.h"
#include "core/ops/layout/dilate.h"

namespace tenon::ops {
namespace {

// The two operators have the same options under different names.
struct OptionNames {
  const char* window_axes;
  const char* collapsed_axes;
  const char* indexed_axes;
};
constexpr OptionNames kGatherNames = {"offset_dims", "collapsed_slice_dims", "start_index_map"};
constexpr OptionNames kScatterNames = {"update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims"};

Extents GetComplementAxes(ExtentsView axes, int64_t rank) {
  Extents others;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (!std::ranges::contains(axes, axis)) others.push_back(axis);
  }
  return others;
}

// How the axes of three tensors pair up: the operand, the indices, and the stack of windows, which is a gather's
// output or a scatter's updates.
struct AxisMap {
  AxisMap(const Attributes& attributes, const OptionNames& names, int operand_rank, int indices_rank)
      : vector_axis(attributes.Int("index_vector_dim")),
        indexed(attributes.Ints(names.indexed_axes)),
        window_in_stack(attributes.Ints(names.window_axes)),
        window_in_operand(GetComplementAxes(attributes.Ints(names.collapsed_axes), operand_rank)),
        batch_in_indices(GetComplementAxes({&vector_axis, 1}, indices_rank)),
        batch_in_stack(GetComplementAxes(window_in_stack, stack_rank())) {}

  int stack_rank() const { return static_cast<int>(window_in_operand.size() + batch_in_indices.size()); }

  int64_t vector_axis;  // index_vector_dim. It equals the rank of the indices if each start index is a scalar.
  ExtentsView indexed;  // The operand's axis for each entry of a start.
  ExtentsView window_in_stack;
  Extents window_in_operand;
  Extents batch_in_indices;
  Extents batch_in_stack;
};

Result<AxisMap> CreateAxisMap(const ShapeContext& op, const OptionNames& names) {
  AxisMap map(op.attributes(), names, op.rank(0), op.rank(1));
  for (const auto& [name, rank] : {std::pair{names.collapsed_axes, op.rank(0)},
                                   {names.indexed_axes, op.rank(0)},
                                   {names.window_axes, map.stack_rank()}}) {
    const ExtentsView axes = op.attributes().Ints(name);
    if (std::ssize(axes) + std::ssize(GetComplementAxes(axes, rank)) != rank) {
      return MakeInvalidModelError("option {} is {}, but must be distinct axes below {}", name, ToString(axes), rank);
    }
  }
  if (map.window_in_stack.size() != map.window_in_operand.size()) {
    return MakeInvalidModelError("options {} and {} must together have one entry for each axis of {}",
                                 names.window_axes, names.collapsed_axes, op.Describe(0));
  }
  if (map.vector_axis < 0 || map.vector_axis > op.rank(1) ||
      ProvablyDifferent(map.vector_axis < op.rank(1) ? op.shape(1)[map.vector_axis] : 1, std::ssize(map.indexed))) {
    return MakeInvalidInputError("{} must have {} on axis {}, one for each entry of {}", op.Describe(1),
                                 map.indexed.size(), map.vector_axis, names.indexed_axes);
  }
  return map;
}

Status CheckWindowFits(const ShapeContext& op, int64_t axis, const Dim& size) {
  if (!ProvablyLess(op.shape(0)[axis], size)) return {};
  return MakeInvalidInputError("{} is too small on axis {} for a window of {}", op.Describe(0), axis, size.ToString());
}

Status InferGather(ShapeContext& op) {
  TENON_ASSIGN(const AxisMap map, CreateAxisMap(op, kGatherNames));
  TENON_ASSIGN(const Shape sizes, ReadListAttribute(op, "slice_sizes", op.rank(0), 0, 1));
  for (const int64_t axis : op.attributes().Ints(kGatherNames.collapsed_axes)) {
    if (sizes[axis] != 1)
      return MakeInvalidModelError("slice_sizes is {} on collapsed axis {}, but must be 1", sizes[axis].ToString(),
                                   axis);
  }
  for (int axis = 0; axis < op.rank(0); ++axis) TENON_TRY(CheckWindowFits(op, axis, sizes[axis]));
  Shape stack(map.stack_rank());
  for (const auto [to, from] : std::views::zip(map.window_in_stack, map.window_in_operand)) stack[to] = sizes[from];
  for (const auto [to, from] : std::views::zip(map.batch_in_stack, map.batch_in_indices)) stack[to] = op.shape(1)[from];
  op.SetOutput(0, std::move(stack));
  return {};
}

Status InferScatter(ShapeContext& op) {
  TENON_ASSIGN(const AxisMap map, CreateAxisMap(op, kScatterNames));
  TENON_TRY(GetBodyCombiner(op.node()));
  TENON_TRY(op.RequireRank(2, map.stack_rank()));
  for (const auto [operand_axis, stack_axis] : std::views::zip(map.window_in_operand, map.window_in_stack)) {
    TENON_TRY(CheckWindowFits(op, operand_axis, op.shape(2)[stack_axis]));
  }
  for (size_t i = 0; i < map.batch_in_stack.size(); ++i) {
    const auto axis = static_cast<int>(map.batch_in_stack[i]);
    TENON_TRY(op.RequireDim(2, axis, op.shape(1)[map.batch_in_indices[i]], "to match the indices"));
  }
  return InferSameShape(op);
}

// A window as seen from each axis of the operand.
struct WindowAxis {
  int64_t start = 0;
  int64_t size = 1;
  int64_t extent = 0;
  int64_t operand_stride = 0;
  int64_t stack_stride = 0;
};

// Calls `visit(axes, offset)` for each window, with where it begins in the stack.
template <class Visit>
Status ForEachWindow(KernelContext& op, const OptionNames& names, ExtentsView stack, const Visit& visit) {
  const ExtentsView operand = op.input(0).shape;
  const AxisMap map(op.attributes(), names, op.input(0).rank(), op.input(1).rank());
  const Extents operand_strides = DenseStrides(operand);
  const Extents stack_strides = DenseStrides(stack);
  Extents index_strides = DenseStrides(op.input(1).shape);
  index_strides.push_back(0);

  std::array<WindowAxis, kMaxRank> axes;
  for (size_t axis = 0; axis < operand.size(); ++axis)
    axes[axis] = {.extent = operand[axis], .operand_stride = operand_strides[axis]};
  for (const auto [operand_axis, stack_axis] : std::views::zip(map.window_in_operand, map.window_in_stack)) {
    axes[operand_axis].size = stack[stack_axis];
    axes[operand_axis].stack_stride = stack_strides[stack_axis];
  }
  Loops batch;
  for (const auto [stack_axis, indices_axis] : std::views::zip(map.batch_in_stack, map.batch_in_indices)) {
    batch.push_back({stack[stack_axis], index_strides[indices_axis], stack_strides[stack_axis]});
  }
  TENON_ASSIGN(const std::span<const int64_t> indices, ReadIntegers(op, 1));
  ForEachOffset({batch.data(), batch.size()}, 0, 0, [&](int64_t in_indices, int64_t in_stack) {
    for (int64_t i = 0; i < std::ssize(map.indexed); ++i) {
      axes[map.indexed[i]].start = indices[in_indices + i * index_strides[map.vector_axis]];
    }
    visit(std::span<const WindowAxis>(axes.data(), operand.size()), in_stack);
  });
  return {};
}

// By the operator's definition, the start indices are clamped so that the window is in bounds.
Status EvaluateGather(KernelContext& op) {
  return ForEachWindow(op, kGatherNames, op.output().shape, [&](std::span<const WindowAxis> axes, int64_t offset) {
    StridedCopy copy(op.input(0), op.output());
    for (const WindowAxis& axis : axes) {
      copy.Skip(std::clamp<int64_t>(axis.start, 0, axis.extent - axis.size) * axis.operand_stride, 0);
      copy.Repeat(axis.size, axis.operand_stride, axis.stack_stride);
    }
    copy.Skip(0, offset).Run(op.threads());
  });
}

// Unlike in a gather, out-of-bounds elements are dropped.
Status EvaluateScatter(KernelContext& op) {
  const TensorView& updates = op.input(2);
  std::copy_n(op.input(0).data, op.output().bytes(), op.output().data);
  if (updates.count() == 0) return {};
  TENON_ASSIGN(const Combiner combiner, GetBodyCombiner(op.node()));
  const int64_t max_window_count = op.input(1).count();
  TENON_ASSIGN(const Accumulator accumulator,
               Accumulator::Create(op, combiner, updates, op.output(), max_window_count));
  const Status status =
      ForEachWindow(op, kScatterNames, updates.shape, [&](std::span<const WindowAxis> axes, int64_t from) {
        Loops loops;
        int64_t to = 0;
        for (const WindowAxis& axis : axes) {
          if (axis.start >= axis.extent || axis.start <= -axis.size) return;
          const int64_t first = std::max<int64_t>(axis.start, 0);
          const int64_t count = std::min(axis.start + axis.size, axis.extent) - first;
          from += (first - axis.start) * axis.stack_stride;
          to += first * axis.operand_stride;
          if (count > 1) loops.push_back({count, axis.stack_stride, axis.operand_stride});
        }
        accumulator.Run(from, to, loops);
      });
  accumulator.StoreResults();
  return status;
}

}  // namespace

void DefineGatherScatter(OpTable& table) {
  table.Add(
      MakeDataMovementOp("STABLEHLO_GATHER", {Data("operand"), Indices("start_indices")}, InferGather, EvaluateGather));
  table.Add({.name = "STABLEHLO_SCATTER",
             .types = Combinable::kConverted,
             .inputs = {Data("operand"), Indices("scatter_indices"), Data("updates")},
             .outputs = {Data("output")},
             .infer = InferScatter,
             .evaluate = EvaluateScatter});
}

}  // namespace tenon::ops
