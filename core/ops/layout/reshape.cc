// RESHAPE, SQUEEZE, EXPAND_DIMS and DENSIFY: the same bytes under another shape.
#include <algorithm>

#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

Result<Shape> ReadTargetShape(ShapeContext& op) {
  if (op.has_input(1) && op.rank(1) == 1 && kIntegers.Contains(op.input_tensor(1))) return op.Dims(1);
  const Shape stored = ToShape(op.attributes().Ints("new_shape"));
  // Early converters could not store an empty list, and wrote [0] for a scalar.
  return stored.size() == 1 && stored[0] == 0 ? Shape() : stored;
}

// If another target extent is 0, any value of the wildcard fits. As in the symbolic result, zeros cancel in pairs.
Dim InferWildcardOfEmptyShape(const ShapeContext& op, const Shape& others, size_t axis) {
  const std::optional<Shape>& inferred = op.output_tensor(0).shape;
  if (inferred && inferred->size() == others.size() && (*inferred)[axis].is_constant()) return (*inferred)[axis];
  if (std::ranges::count(op.shape(0), Dim(0)) > std::ranges::count(others, Dim(0))) return 0;
  const auto product_without_zeros = [](Shape shape) {
    std::ranges::replace(shape, Dim(0), Dim(1));
    return ElementCount(shape);
  };
  return FloorDiv(product_without_zeros(op.shape(0)), product_without_zeros(others));
}

// The extent of the wildcard (-1) at `axis` that preserves the input's element count.
Dim InferWildcardExtent(ShapeContext& op, Shape target, size_t axis) {
  target[axis] = 1;
  const Dim others = ElementCount(target);
  if (others != 0) return FloorDiv(ElementCount(op.shape(0)), others).Bounded(kAnyExtent);
  return IsConstant(op.shape(0)) && IsConstant(target) ? InferWildcardOfEmptyShape(op, target, axis) : op.Unknown();
}

// If the target has no literal -1, an expression that may be negative may evaluate to -1.
void ResolvePossibleWildcards(ShapeContext& op, Shape& target) {
  const auto may_be_wildcard = [](const Dim& dim) { return !ProvablyAtMost(0, dim); };
  const auto is_positive = [](const Dim& dim) { return ProvablyLess(0, dim); };
  const bool is_determined = std::ranges::count_if(target, may_be_wildcard) == 1 &&
                             (std::ranges::count_if(target, is_positive) == std::ssize(target) - 1 ||
                              std::ranges::all_of(op.shape(0), is_positive));
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (may_be_wildcard(target[axis]))
      target[axis] = is_determined ? InferWildcardExtent(op, target, axis) : op.Unknown();
  }
}

Status InferReshape(ShapeContext& op) {
  TENON_ASSIGN(const Shape target, ReadTargetShape(op));
  const auto wildcard_count = std::ranges::count(target, Dim(-1));
  if (wildcard_count > 1 || std::ranges::any_of(target, [](const Dim& dim) { return ProvablyLess(dim, -1); })) {
    return MakeInvalidInputError("target shape {} may hold one -1, and no other negative number", ToString(target));
  }
  Shape shape = target;
  if (wildcard_count == 1) {
    const size_t axis = std::ranges::find(target, Dim(-1)) - target.begin();
    for (Dim& dim : shape) dim = dim.Bounded(kAnyExtent);
    shape[axis] = InferWildcardExtent(op, shape, axis);
  } else if (!IsConstant(shape)) {
    ResolvePossibleWildcards(op, shape);
  }
  const Dim count = ElementCount(op.shape(0));
  if (ProvablyDifferent(ElementCount(shape), count)) {
    return MakeInvalidInputError("{} has {} elements, which do not fit the target {}", op.Describe(0), count.ToString(),
                                 ToString(target));
  }
  op.SetOutput(0, std::move(shape));
  return {};
}

Status InferSqueeze(ShapeContext& op) {
  const std::span<const int64_t> listed = op.attributes().Ints("squeeze_dims");
  std::array<bool, kMaxRank> is_listed = {};
  for (const int64_t entry : listed) {
    TENON_ASSIGN(const int axis, op.Axis(entry, op.rank(0)));
    TENON_TRY(op.RequireDim(0, axis, 1, "as the axis is in squeeze_dims"));
    is_listed[axis] = true;
  }
  Shape squeezed;
  for (int axis = 0; axis < op.rank(0); ++axis) {
    const Dim& dim = op.shape(0)[axis];
    // With no axes listed, every extent of 1 is removed, so even the rank depends on the sizes.
    if (listed.empty() && dim != 1 && !ProvablyDifferent(dim, 1)) return op.Postpone();
    if (listed.empty() ? dim != 1 : !is_listed[axis]) squeezed.push_back(dim);
  }
  op.SetOutput(0, std::move(squeezed));
  return {};
}

Status InferExpandDims(ShapeContext& op) {
  if (!op.data(1)) {
    op.SetOutput(0, op.UnknownShape(op.rank(0) + 1));
    return {};
  }
  TENON_ASSIGN(const int64_t position, op.Integer(1));
  TENON_ASSIGN(const int axis, op.Axis(position, op.rank(0) + 1));
  Shape expanded = op.shape(0);
  expanded.insert(expanded.begin() + axis, 1);
  op.SetOutput(0, std::move(expanded));
  return {};
}

}  // namespace

void DefineReshape(OpTable& table) {
  const auto add = [&](const char* name, std::vector<Operand> inputs, Status (*infer)(ShapeContext&)) {
    table.Add({.name = name,
               .types = kMovable,
               .inputs = std::move(inputs),
               .outputs = {Data("output")},
               .operand_conversion = OperandConversion::kView,
               .infer = infer});
  };
  add("RESHAPE", {Data("input"), Typed("shape", kAnyType).DecidesShape().Optional()}, InferReshape);
  add("SQUEEZE", {Data("input")}, InferSqueeze);
  add("EXPAND_DIMS", {Data("input"), Sizes("axis")}, InferExpandDims);
  add("DENSIFY", {Data("input")}, InferSameShape);  // The loader has already expanded the sparse data.
}

}  // namespace tenon::ops
