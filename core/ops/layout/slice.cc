// SLICE and STRIDED_SLICE take evenly spaced elements from each axis.
#include <algorithm>
#include <bitset>

#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

// What is taken from one axis of the input.
struct Range {
  Dim begin;
  Dim step;
  Dim count;
};

class Ranges {
 public:
  int size() const { return static_cast<int>(begin_.size()); }

  void Add(const Range& range) {
    begin_.push_back(range.begin);
    step_.push_back(range.step);
    count_.push_back(range.count);
  }

  void Resolve(ShapeContext& op) const {
    op.Resolve("begin", begin_);
    op.Resolve("step", step_);
    op.Resolve("count", count_);
  }

 private:
  Shape begin_;
  Shape step_;
  Shape count_;
};

Dim MakeBoundedUnknown(ShapeContext& op, const Dim& extent) { return op.Unknown({0, extent.range().high}); }

Status InferSlice(ShapeContext& op) {
  TENON_ASSIGN(const Shape begin, ReadExactSizes(op, 1, op.rank(0), "one for each axis"));
  TENON_ASSIGN(Shape sizes, ReadExactDims(op, 2, op.rank(0), "one for each axis"));
  Ranges ranges;
  for (int axis = 0; axis < op.rank(0); ++axis) {
    const Dim rest = op.shape(0)[axis] - begin[axis];
    Dim& size = sizes[axis];
    if (ProvablyLess(size, -1) || ProvablyLess(rest, size) || ProvablyLess(rest, 0)) {
      return MakeInvalidInputError("{}: a slice of size {} from index {} does not fit on axis {}", op.Describe(0),
                                   size.ToString(), begin[axis].ToString(), axis);
    }
    // -1 means the rest.
    if (size == -1 || size == rest) {
      size = rest;
    } else if (!ProvablyAtMost(0, size)) {
      size = MakeBoundedUnknown(op, op.shape(0)[axis]);
    }
    ranges.Add({begin[axis], 1, size});
  }
  ranges.Resolve(op);
  op.SetOutput(0, std::move(sizes));
  return {};
}

// All values beyond the maximum extent are equivalent; clamping them prevents overflow.
Dim ClampToExtentRange(const Dim& dim) {
  return dim.is_constant() ? std::clamp(dim.value(), -kMaxExtent - 1, kMaxExtent) : dim;
}

// One entry of STRIDED_SLICE's operands, applied to the axis that it falls on.
class AxisSlicer {
 public:
  AxisSlicer(ShapeContext& op, int axis, const Dim& step)
      : op_(op), axis_(axis), extent_(op.shape(0)[axis].Bounded(kAnyExtent)), step_(ClampToExtentRange(step)) {}

  // Like Python's x[begin:end:step]. A bound is null if it is masked.
  Range SliceByBounds(const Dim* begin, const Dim* end) const {
    const std::optional<Dim> first = begin ? GetDistance(*begin) : Dim(0);
    const std::optional<Dim> last = end ? GetDistance(*end) : extent_;
    if (!first || !last || !HasDirection()) return {GetIndexAtDistance(first), step_, MakeBoundedUnknown(op_, extent_)};
    const Dim stop = Min(*last, extent_);
    const Dim span = ProvablyAtMost(0, *first) ? stop - *first : Min(stop - *first, stop);
    const Dim count = CeilDiv(Max(span, 0), IsBackward() ? -step_ : step_);
    return {count == 0 ? Dim(0) : GetIndexAtDistance(first), step_, count};
  }

  // With the `offset` option, `end` is a length, so that the count is known without `begin`.
  Result<Range> SliceByLength(const Dim* begin, const Dim& length) const {
    const Dim count =
        HasDirection() ? Max(CeilDiv(ClampToExtentRange(length), step_), 0) : MakeBoundedUnknown(op_, extent_);
    const Range rest = SliceByBounds(begin, nullptr);
    if (ProvablyLess(rest.count, count)) {
      return MakeInvalidInputError("{}: a slice of {} elements from index {} does not fit on axis {}", op_.Describe(0),
                                   count.ToString(), begin ? begin->ToString() : "0", axis_);
    }
    return Range{rest.begin, step_, count};
  }

  // Like Python's x[index].
  Result<Range> SliceByIndex(const Dim* index) const {
    const Dim requested_index = index ? *index : Dim(IsBackward() ? -1 : 0);
    if (ProvablyAtMost(extent_, requested_index) || ProvablyLess(requested_index, -extent_)) {
      return MakeInvalidInputError("{}: index {} does not exist on axis {}", op_.Describe(0),
                                   requested_index.ToString(), axis_);
    }
    if (ProvablyLess(requested_index, 0)) return Range{requested_index + extent_, 1, 1};
    const bool is_known = ProvablyAtMost(0, requested_index) && (index || HasDirection());
    return Range{is_known ? requested_index : MakeBoundedUnknown(op_, extent_), 1, 1};
  }

 private:
  bool IsBackward() const { return ProvablyLess(step_, 0); }
  bool HasDirection() const { return IsBackward() || ProvablyAtMost(0, step_); }

  // A bound's distance from the first element in stride order, before clamping. Absent if its sign is unknown.
  // The sign of n-1 is irrelevant: it is negative only if the axis is so short that wrapping has no effect.
  std::optional<Dim> GetDistance(const Dim& bound) const {
    Dim index = ClampToExtentRange(bound);
    if (ProvablyLess(index, 0)) {
      index += extent_;
    } else if (!ProvablyAtMost(0, index) && !ProvablyAtMost(extent_ - index, IsBackward() ? 1 : 2)) {
      return std::nullopt;
    }
    return IsBackward() ? extent_ - 1 - index : index;
  }

  Dim GetIndexAtDistance(const std::optional<Dim>& distance) const {
    if (!distance || !HasDirection()) return MakeBoundedUnknown(op_, extent_);
    return IsBackward() ? extent_ - 1 - Max(*distance, 0) : Max(*distance, 0);
  }

  ShapeContext& op_;
  int axis_;
  Dim extent_;
  Dim step_;
};

// Each mask has a bit for each entry of the operands.
struct Masks {
  explicit Masks(const Attributes& attributes)
      : begin(attributes.Int("begin_mask")),
        end(attributes.Int("end_mask")),
        ellipsis(attributes.Int("ellipsis_mask")),
        new_axis(attributes.Int("new_axis_mask") & ~attributes.Int("ellipsis_mask")),
        shrink(attributes.Int("shrink_axis_mask")),
        end_is_length(attributes.Bool("offset")) {}

  using Bits = std::bitset<32>;
  Bits begin;
  Bits end;
  Bits ellipsis;
  Bits new_axis;
  Bits shrink;
  bool end_is_length;
};

struct Bounds {
  Dim begin;
  Dim end;
  Dim step;
};

Result<Range> SliceAxis(ShapeContext& op, int axis, const Masks& masks, int entry, const Bounds& bounds) {
  if (bounds.step == 0) return MakeInvalidInputError("the stride on axis {} is 0, but must be nonzero", axis);
  const AxisSlicer slicer(op, axis, bounds.step);
  const Dim* begin = masks.begin[entry] ? nullptr : &bounds.begin;
  if (masks.shrink[entry]) return slicer.SliceByIndex(begin);
  if (masks.end[entry]) return slicer.SliceByBounds(begin, nullptr);
  if (masks.end_is_length) return slicer.SliceByLength(begin, bounds.end);
  return slicer.SliceByBounds(begin, &bounds.end);
}

// Counts the axes that no entry refers to. They are at the ellipsis, or else at the end.
Result<int> CountImplicitAxes(const ShapeContext& op, const Masks& masks, int entries) {
  const Masks::Bits used((uint64_t{1} << entries) - 1);
  if ((masks.ellipsis & used).count() > 1)
    return MakeInvalidModelError("option ellipsis_mask has {} bits set; expected at most 1",
                                 (masks.ellipsis & used).count());
  const auto sliced = static_cast<int>((used & ~masks.ellipsis & ~masks.new_axis).count());
  if (sliced > op.rank(0))
    return MakeInvalidInputError("{} has too few axes for bounds on {} of them", op.Describe(0), sliced);
  return op.rank(0) - sliced;
}

Status InferStridedSlice(ShapeContext& op) {
  TENON_ASSIGN(const Shape begin, op.Dims(1));
  const auto entries = static_cast<int>(begin.size());
  if (entries >= 32) return MakeInvalidInputError("{} must hold fewer than 32 values", op.Describe(1));
  TENON_ASSIGN(const Shape end, ReadExactDims(op, 2, entries, "to match input 1 (begin)"));
  TENON_ASSIGN(const Shape strides, ReadExactDims(op, 3, entries, "to match input 1 (begin)"));
  const Masks masks(op.attributes());
  TENON_ASSIGN(const int implicit_axis_count, CountImplicitAxes(op, masks, entries));

  Ranges ranges;
  Shape shape;
  const auto keep_axes = [&](int count) {
    for (int i = 0; i < count; ++i) {
      shape.push_back(op.shape(0)[ranges.size()]);
      ranges.Add({0, 1, shape.back()});
    }
  };
  for (int entry = 0; entry < entries; ++entry) {
    if (masks.ellipsis[entry]) {
      keep_axes(implicit_axis_count);
    } else if (masks.new_axis[entry]) {
      shape.push_back(1);
    } else {
      TENON_ASSIGN(const Range range,
                   SliceAxis(op, ranges.size(), masks, entry, {begin[entry], end[entry], strides[entry]}));
      ranges.Add(range);
      if (!masks.shrink[entry]) shape.push_back(range.count);
    }
  }
  keep_axes(op.rank(0) - ranges.size());
  ranges.Resolve(op);
  op.SetOutput(0, std::move(shape));
  return {};
}

Status EvaluateSlice(KernelContext& op) {
  const ExtentsView begin = op.resolved("begin");
  const ExtentsView step = op.resolved("step");
  const ExtentsView count = op.resolved("count");
  const Extents from = DenseStrides(op.input(0).shape);
  const Extents to = DenseStrides(count);
  StridedCopy copy(op.input(0), op.output());
  for (size_t axis = 0; axis < count.size(); ++axis) {
    copy.Skip(begin[axis] * from[axis], 0);
    if (count[axis] > 1) copy.Repeat(count[axis], step[axis] * from[axis], to[axis]);
  }
  copy.Run(op.threads());
  return {};
}

}  // namespace

void DefineSlice(OpTable& table) {
  table.Add(MakeDataMovementOp("SLICE", {Data("input"), Sizes("begin"), Sizes("size")}, InferSlice, EvaluateSlice));
  table.Add(MakeDataMovementOp("STRIDED_SLICE", {Data("input"), Sizes("begin"), Sizes("end"), Sizes("strides")},
                               InferStridedSlice, EvaluateSlice));
}

}  // namespace tenon::ops
