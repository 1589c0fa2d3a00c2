#include "core/ops/support/broadcast.h"

#include <algorithm>

namespace tenon {

Result<Shape> BroadcastShapes(const ShapeContext& op, const Shape& a, const Shape& b, int a_input, int b_input) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim& x = a[a.size() - back];
    const Dim& y = b[b.size() - back];
    Dim& merged = result[result.size() - back] = Broadcast(x, y);
    if (merged.is_undefined()) {
      return MakeInvalidInputError(
          "{} and {} cannot be broadcast together: extents {} and {} differ. Counting from the last axis, extents must "
          "be equal, or one of them 1.",
          op.Describe(a_input), op.Describe(b_input), x.ToString(), y.ToString());
    }
  }
  return result;
}

Result<Shape> BroadcastInputs(const ShapeContext& op) {
  Shape result = op.shape(0);
  for (int input = 1; input < op.input_count(); ++input) {
    // Pair by pair first, so that an error names the two incompatible inputs.
    for (int earlier = 1; earlier < input; ++earlier) {
      TENON_TRY(BroadcastShapes(op, op.shape(earlier), op.shape(input), earlier, input));
    }
    TENON_ASSIGN(result, BroadcastShapes(op, result, op.shape(input), 0, input));
  }
  return result;
}

BroadcastLoop::BroadcastLoop(ExtentsView output, std::initializer_list<ExtentsView> inputs) {
  PerInput strides = {1, 1, 1};
  for (size_t back = 1; back <= output.size(); ++back) {
    Axis axis = {.extent = output[output.size() - back], .steps = {}};
    if (axis.extent == 1) continue;
    bool continues_last = rank_ > 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ExtentsView input = inputs.begin()[i];
      if (back <= input.size() && input[input.size() - back] != 1) {
        axis.steps[i] = strides[i];
        strides[i] *= axis.extent;
      }
      continues_last = continues_last && (axis.steps[i] == 0) == (axes_[rank_ - 1].steps[i] == 0);
    }
    if (continues_last) {
      axes_[rank_ - 1].extent *= axis.extent;
    } else {
      axes_[rank_++] = axis;
    }
  }
  while (rank_ < 2) axes_[rank_++] = {.extent = 1, .steps = {}};
}

BroadcastLoop::PerInput BroadcastLoop::GetOffsets(int64_t index) const {
  PerInput offsets = {};
  for (int axis = 0; axis < rank_ && index > 0; ++axis) {
    for (int i = 0; i < kMaxInputs; ++i) offsets[i] += index % axes_[axis].extent * axes_[axis].steps[i];
    index /= axes_[axis].extent;
  }
  return offsets;
}

BroadcastLoop::Tile BroadcastLoop::GetLargestTile(int64_t begin, int64_t end) const {
  const int64_t width = axes_[0].extent;
  const int64_t height = axes_[1].extent;
  const int64_t columns = std::min(width - begin % width, end - begin);
  const int64_t rows = columns < width ? 1 : std::min(height - begin / width % height, (end - begin) / width);
  return {begin, rows, columns, GetOffsets(begin), axes_[1].steps, axes_[0].steps};
}

}  // namespace tenon
