#include "steps/copy.h"

#include <cstring>

namespace tenon::xnnpack {
namespace {

// `part` lies within each of the `whole` tensor's `outer` rows, from byte `offset`.
CopyRegion MakePartRegion(Tensor whole, Tensor part, int64_t outer, int64_t offset) {
  const int64_t part_row = part.count() / outer * GetElementBytes(part);
  CopyRegion region = {.from = whole.id(), .to = part.id(), .from_offset = offset, .run_bytes = part_row};
  region.Repeat({outer, whole.count() / outer * GetElementBytes(whole), part_row});
  return region;
}

void Reverse(CopyRegion& region) {
  std::swap(region.from, region.to);
  std::swap(region.from_offset, region.to_offset);
  for (CopyRegion::Axis& axis : std::span(region.axes).first(region.rank)) std::swap(axis.from_stride, axis.to_stride);
}

template <size_t kBytes>
void CopyRuns(const std::byte* from, std::byte* to, CopyRegion::Axis axis, size_t bytes = kBytes) {
  for (int64_t i = 0; i < axis.count; ++i) {
    CopyBytes(from + i * axis.from_stride, kBytes ? kBytes : bytes, to + i * axis.to_stride);
  }
}

// Copies `outer`, each entry of which holds the region's first `rank` axes.
void CopyAxes(const CopyRegion& region, int rank, CopyRegion::Axis outer, const std::byte* from, std::byte* to) {
  if (rank > 0) {
    for (int64_t i = 0; i < outer.count; ++i) {
      CopyAxes(region, rank - 1, region.axes[rank - 1], from + i * outer.from_stride, to + i * outer.to_stride);
    }
    return;
  }
  switch (region.run_bytes) {
    case 1: return CopyRuns<1>(from, to, outer);
    case 2: return CopyRuns<2>(from, to, outer);
    case 4: return CopyRuns<4>(from, to, outer);
    case 8: return CopyRuns<8>(from, to, outer);
    default: return CopyRuns<0>(from, to, outer, region.run_bytes);
  }
}

// An update in place has its first operand at the output's address already.
void CopyUnlessInPlace(const Workers& workers, const std::byte* from, int64_t bytes, std::byte* to) {
  if (from == to) return;
  constexpr int64_t kChunkBytes = 16384;
  if (bytes <= kChunkBytes) return static_cast<void>(std::memcpy(to, from, bytes));
  workers.ForEachRange(CeilDiv(bytes, kChunkBytes), [&](int64_t, int64_t begin, int64_t end) {
    const int64_t offset = begin * kChunkBytes;
    std::memcpy(to + offset, from + offset, std::min(bytes, end * kChunkBytes) - offset);
  });
}

}  // namespace

void CopyRegion::Repeat(Axis axis) {
  if (axis.count == 1) return;
  if (rank == 0 && axis.from_stride == run_bytes && axis.to_stride == run_bytes) {
    run_bytes *= axis.count;
    return;
  }
  if (rank > 0) {
    Axis& inner = axes[rank - 1];
    if (axis.from_stride == inner.count * inner.from_stride && axis.to_stride == inner.count * inner.to_stride) {
      inner.count *= axis.count;
      return;
    }
  }
  axes[rank++] = axis;
}

void DescribeSlice(Node sized, std::vector<CopyRegion>& regions) {
  const Tensor input = sized.input(0);
  const auto begin = sized.Resolved("begin"), step = sized.Resolved("step"), count = sized.Resolved("count");
  if (std::ssize(begin) != input.rank() || !AreAllKnown(begin))
    DeclineShape(sized, "the slice bounds depend on data; expected bounds that follow from shapes");
  CopyRegion region = {.from = input.id(), .to = sized.output().id(), .run_bytes = GetElementBytes(input)};
  int64_t from_stride = region.run_bytes, to_stride = region.run_bytes;
  for (int axis = input.rank() - 1; axis >= 0; --axis) {
    region.from_offset += begin[axis] * from_stride;
    if (count[axis] > 1) region.Repeat({count[axis], step[axis] * from_stride, to_stride});
    from_stride *= input.dim(axis);
    to_stride *= count[axis];
  }
  regions.push_back(region);
}

void DescribeConcatenation(Node sized, std::vector<CopyRegion>& regions) {
  const Tensor whole = sized.output();
  const int64_t outer = CountElements(whole.dims().first(sized.Resolved("axis")[0]));
  int64_t offset = 0;
  for (size_t index = 0; index < sized.inputs().size(); ++index) {
    const Tensor part = sized.input(index);
    if (part.count() == 0) continue;
    Reverse(regions.emplace_back(MakePartRegion(whole, part, outer, offset)));
    offset += part.count() / outer * GetElementBytes(part);
  }
}

void DescribeSplit(Node sized, std::vector<CopyRegion>& regions) {
  const Tensor whole = GetSplitInput(sized);
  const int64_t outer = CountElements(whole.dims().first(sized.Resolved("axis")[0]));
  int64_t offset = 0;
  for (size_t index = 0; index < sized.outputs().size(); ++index) {
    const Tensor part = sized.output(index);
    if (part.count() == 0) continue;
    regions.push_back(MakePartRegion(whole, part, outer, offset));
    offset += part.count() / outer * GetElementBytes(part);
  }
}

void DescribeBlockShuffle(Node sized, std::vector<CopyRegion>& regions) {
  const bool to_space = sized.op() == "DEPTH_TO_SPACE";
  const Tensor deep = to_space ? sized.input(0) : sized.output(), wide = to_space ? sized.output() : sized.input(0);
  const int64_t side = sized.Int("block_size"), width = deep.dim(2), run = side * wide.dim(3) * GetElementBytes(wide);
  CopyRegion& region = regions.emplace_back(CopyRegion{.from = deep.id(), .to = wide.id(), .run_bytes = run});
  region.Repeat({width, side * run, run});
  region.Repeat({side, run, width * run});
  region.Repeat({deep.dim(0) * deep.dim(1), width * side * run, width * side * run});
  if (!to_space) Reverse(region);
}

size_t CopyStep::Resize(Graph sized) {
  const Node node = sized.node(plan_.node);
  regions_.clear();
  plan_.describe(node, regions_);
  workers_.SetWorkEstimate(Workers::kMoveCost * node.output().count() / 4);
  return 0;
}

void CopyStep::Run(const Memory& memory) {
  for (const CopyRegion& region : regions_) {
    const std::byte* from = memory.data<std::byte>(region.from) + region.from_offset;
    std::byte* to = memory.data<std::byte>(region.to) + region.to_offset;
    if (region.rank == 0) {
      CopyUnlessInPlace(workers_, from, region.run_bytes, to);
      continue;
    }
    const CopyRegion::Axis outer = region.axes[region.rank - 1];
    workers_.ForEachRange(outer.count, [&](int64_t, int64_t begin, int64_t end) {
      CopyAxes(region, region.rank - 1, {end - begin, outer.from_stride, outer.to_stride},
               from + begin * outer.from_stride, to + begin * outer.to_stride);
    });
  }
}

size_t UpdateSliceStep::Resize(Graph sized) {
  const Node node = sized.node(plan_);
  input_ = node.input(0).id();
  update_ = node.input(1).id();
  start_ = node.input(2).id();
  output_ = node.output().id();
  tensor_bytes_ = GetTensorBytes(node.output());
  slice_ = plugin::SliceUpdate(node);
  workers_.SetWorkEstimate(Workers::kMoveCost * node.output().count() / 4);
  return 0;
}

void UpdateSliceStep::Run(const Memory& memory) {
  const std::byte* const input = memory.data<std::byte>(input_);
  std::byte* const output = memory.data<std::byte>(output_);
  CopyUnlessInPlace(workers_, input, tensor_bytes_, output);
  slice_.Write(memory.io, input == output ? memory.updated_output : -1, memory.data<void>(update_),
               memory.data<void>(start_), output);
}

}  // namespace tenon::xnnpack
