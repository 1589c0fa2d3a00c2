#include "steps/pad.h"

#include "steps/copy.h"

namespace tenon::xnnpack {

size_t PadStep::Resize(Graph sized) {
  const Node node = sized.node(plan_);
  const Tensor input = node.input(0), fill = node.input(2);
  const auto padding = node.Resolved("padding");
  if (std::ranges::min(padding) < 0)
    DeclineShape(node, "a padding amount is " + std::to_string(std::ranges::min(padding)) + "; expected at least 0");
  input_ = input.id();
  output_ = node.output().id();
  const int64_t element_bytes = GetElementBytes(input);
  filler_.fill(static_cast<std::byte>(IsFloat(input) ? 0 : input.zero_points()[0]));
  for (size_t i = 0; fill && i < filler_.size(); ++i) filler_[i] = fill.data<std::byte>()[i % element_bytes];

  axes_.assign(1, {0, element_bytes, 0, 1, 1});
  for (int axis = input.rank() - 1; axis >= 0; --axis) {
    const Axis inner = axes_.back();
    const int64_t before = padding[2 * axis], count = input.dim(axis), after = padding[2 * axis + 1];
    if (inner.before == 0 && inner.after == 0) {
      axes_.back() = {before * inner.count, count * inner.count, after * inner.count, inner.from_stride,
                      inner.to_stride};
    } else if (before > 0 || count != 1 || after > 0) {
      axes_.push_back({before, count, after, inner.count * inner.from_stride,
                       (inner.before + inner.count + inner.after) * inner.to_stride});
    }
  }
  // A single axis is in bytes, and dividing it among workers would split elements.
  workers_.SetWorkEstimate(axes_.size() > 1 ? Workers::kMoveCost * node.output().count() / 4 : 0);
  return 0;
}

std::byte* PadStep::Fill(int64_t bytes, std::byte* to) const {
  for (; bytes > 0; bytes -= std::ssize(filler_))
    to = CopyBytes(filler_.data(), std::min(bytes, std::ssize(filler_)), to);
  return to;
}

void PadStep::Write(const Axis* axis, int64_t begin, int64_t end, const std::byte* from, std::byte* to) const {
  const int64_t inside = std::clamp(axis->before, begin, end),
                outside = std::clamp(axis->before + axis->count, begin, end);
  to = Fill((inside - begin) * axis->to_stride, to + begin * axis->to_stride);
  if (axis == axes_.data()) {
    to = CopyBytes(from, outside - inside, to);
  } else if (const Axis* const inner = axis - 1; inner == axes_.data()) {
    // Recursion would cost more than the copies, where each pixel's channels are padded.
    const Axis bytes = *inner;
    for (int64_t i = inside; i < outside; ++i) {
      to = CopyBytes(from + (i - axis->before) * bytes.count, bytes.count, Fill(bytes.before, to));
      to = Fill(bytes.after, to);
    }
  } else {
    for (int64_t i = inside; i < outside; ++i, to += axis->to_stride) {
      Write(inner, 0, inner->before + inner->count + inner->after, from + (i - axis->before) * axis->from_stride, to);
    }
  }
  Fill((end - outside) * axis->to_stride, to);
}

void PadStep::Run(const Memory& memory) {
  const Axis& outer = axes_.back();
  workers_.ForEachRange(outer.before + outer.count + outer.after, [&](int64_t, int64_t begin, int64_t end) {
    Write(&outer, begin, end, memory.data<std::byte>(input_), memory.data<std::byte>(output_));
  });
}

}  // namespace tenon::xnnpack
