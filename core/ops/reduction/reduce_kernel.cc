#include "core/ops/reduction/reduce_kernel.h"

#include "core/ops/reduction/axis_partition.h"
#include "core/ops/support/scalar_math.h"

namespace tenon::ops {
namespace {

// A shape with adjacent axes of the same kind merged: retained extents at even indices, reduced ones at odd indices.
using CoalescedShape = boost::container::small_vector<int64_t, kMaxRank + 2>;

CoalescedShape CoalesceAxes(ExtentsView shape, ExtentsView axes) {
  CoalescedShape merged = {1};
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) continue;
    const bool last_is_reduced = merged.size() % 2 == 0;
    if (std::ranges::binary_search(axes, axis) != last_is_reduced) merged.push_back(1);
    merged.back() *= shape[axis];
  }
  return merged;
}

// The index of the longest reduced extent, or 0 if none is longer than 1.
size_t FindLongestReducedIndex(const CoalescedShape& shape) {
  size_t longest = 0;
  for (size_t position = 1; position < shape.size(); position += 2) {
    if (shape[position] > (longest == 0 ? 1 : shape[longest])) longest = position;
  }
  return longest;
}

// Reduces each group of `block` consecutive indices of the axis to one.
void ReduceBlocks(ThreadPool& threads, ReduceKernel kernel, const AxisPartition& partition, int64_t block,
                  int64_t element_bytes, const std::byte* from, std::byte* to) {
  const int64_t blocks = (partition.length + block - 1) / block;
  if (partition.inner == 1 && blocks == 1) {
    return threads.ForRanges(partition.outer, block, [&](int64_t begin, int64_t end) {
      kernel(from + begin * block * element_bytes, block, 1, end - begin, to + begin * element_bytes);
    });
  }
  const AxisPartition blocked = {partition.outer * blocks, block, partition.inner};
  blocked.ForEachStrip(threads, [&](int64_t index, int64_t column, int64_t columns) {
    const int64_t outer = blocks == 1 ? index : index / blocks;
    const int64_t row = (index - outer * blocks) * block;
    kernel(from + ((outer * partition.length + row) * partition.inner + column) * element_bytes,
           std::min(block, partition.length - row), partition.inner, columns,
           to + (index * partition.inner + column) * element_bytes);
  });
}

}  // namespace

Status ReduceAxes(KernelContext& op, const TensorView& input, ExtentsView axes, ReduceKernel kernel,
                  std::byte* output) {
  const auto element_bytes = static_cast<int64_t>(BytesOf(input.type, 1));
  CoalescedShape shape = CoalesceAxes(input.shape, axes);
  if (FindLongestReducedIndex(shape) == 0) std::copy_n(input.data, input.bytes(), output);
  const std::byte* from = input.data;
  while (const size_t position = FindLongestReducedIndex(shape)) {
    const AxisPartition partition = AxisPartition::Create({shape.data(), shape.size()}, static_cast<int64_t>(position));
    const int64_t block = std::min<int64_t>(
        partition.length, (partition.inner < kMergedRows ? kMergedRows : 1) * scalar::kMaxSequentialTerms);
    shape[position] = (partition.length + block - 1) / block;
    std::byte* to = output;
    if (FindLongestReducedIndex(shape) != 0) {
      TENON_ASSIGN(const std::span partial,
                   op.Scratch<std::byte>(partition.outer * shape[position] * partition.inner * element_bytes));
      to = partial.data();
    }
    ReduceBlocks(op.threads(), kernel, partition, block, element_bytes, from, to);
    from = to;
  }
  return {};
}

}  // namespace tenon::ops
