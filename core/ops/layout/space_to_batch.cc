// SPACE_TO_BATCH_ND pads a tensor, and makes a batch entry of each position in a block; BATCH_TO_SPACE_ND undoes that.
#include <algorithm>

#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

struct Blocks {
  Shape sizes;    // One for each spatial axis. Those follow the batch axis.
  Shape margins;  // Before and after each: what is padded, or cropped.
};

Result<Blocks> ResolveBlocks(ShapeContext& op) {
  TENON_ASSIGN(Shape sizes, op.Dims(1));
  for (Dim& size : sizes) {
    if (ProvablyLess(size, 1) || ProvablyLess(kMaxExtent, size)) {
      return MakeInvalidInputError("block sizes {} must be from 1 to {}", ToString(sizes), kMaxExtent);
    }
    size = size.Bounded({1, kMaxExtent});
  }
  const auto spatial_axes = static_cast<int>(sizes.size());
  TENON_TRY(op.RequireRankAtLeast(0, spatial_axes + 1));
  TENON_ASSIGN(Shape margins, ReadExactSizes(op, 2, 2 * spatial_axes, "two for each block size"));
  op.Resolve("block", sizes);
  op.Resolve("margins", margins);
  return Blocks{std::move(sizes), std::move(margins)};
}

Status InferSpaceToBatch(ShapeContext& op) {
  TENON_ASSIGN(const Blocks blocks, ResolveBlocks(op));
  Shape shape = op.shape(0);
  shape[0] *= ElementCount(blocks.sizes);
  for (size_t i = 0; i < blocks.sizes.size(); ++i) {
    const Dim padded = shape[i + 1] + blocks.margins[2 * i] + blocks.margins[2 * i + 1];
    TENON_ASSIGN(shape[i + 1], DivideAxis(op, static_cast<int>(i + 1), padded, blocks.sizes[i]));
  }
  op.SetOutput(0, std::move(shape));
  return {};
}

Status InferBatchToSpace(ShapeContext& op) {
  TENON_ASSIGN(const Blocks blocks, ResolveBlocks(op));
  Shape shape = op.shape(0);
  TENON_ASSIGN(shape[0], DivideAxis(op, 0, shape[0], ElementCount(blocks.sizes)));
  for (size_t i = 0; i < blocks.sizes.size(); ++i) {
    shape[i + 1] = shape[i + 1] * blocks.sizes[i] - blocks.margins[2 * i] - blocks.margins[2 * i + 1];
  }
  op.SetOutput(0, std::move(shape));
  return {};
}

// One copy for each position in a block, of the elements that lie inside the margins.
template <bool kToBatch>
Status MoveBlocks(KernelContext& op) {
  const ExtentsView block = op.resolved("block");
  const ExtentsView margins = op.resolved("margins");
  const ExtentsView space = kToBatch ? op.input(0).shape : op.output().shape;
  const ExtentsView batch = kToBatch ? op.output().shape : op.input(0).shape;
  if (kToBatch && op.input(0).count() != op.output().count()) Fill(op.threads(), Zero(op.output()).view(), op.output());

  const Extents space_strides = DenseStrides(space);
  const Extents batch_strides = DenseStrides(batch);
  const Extents block_strides = DenseStrides(block);
  const int64_t positions = ElementCount(block);
  for (int64_t position = 0; position < positions; ++position) {
    StridedCopy copy(op.input(0), op.output());
    const auto add_axis = [&](size_t axis, int64_t count, int64_t space_start, int64_t step, int64_t batch_start) {
      const int64_t space_stride = space_strides[axis];
      const int64_t batch_stride = batch_strides[axis];
      if (count <= 1) step = 0;
      if (count <= 0) space_start = batch_start = 0;
      if (kToBatch)
        copy.Skip(space_start * space_stride, batch_start * batch_stride)
            .Repeat(count, step * space_stride, batch_stride);
      if (!kToBatch)
        copy.Skip(batch_start * batch_stride, space_start * space_stride)
            .Repeat(count, batch_stride, step * space_stride);
    };
    add_axis(0, space[0], 0, 1, position * space[0]);
    for (size_t i = 0; i < block.size(); ++i) {
      const int64_t origin = position / block_strides[i] % block[i] - margins[2 * i];  // Of the first block.
      const auto blocks_before = [&](int64_t index) { return (index - origin + block[i] - 1) / block[i]; };
      const int64_t first = blocks_before(0);
      add_axis(i + 1, blocks_before(space[i + 1]) - first, origin + first * block[i], block[i], first);
    }
    copy.Repeat(space_strides[block.size()], 1, 1).Run(op.threads());
  }
  return {};
}

}  // namespace

void DefineSpaceToBatch(OpTable& table) {
  table.Add(MakeDataMovementOp("SPACE_TO_BATCH_ND", {Data("input"), Sizes("block_shape"), Sizes("paddings")},
                               InferSpaceToBatch, MoveBlocks<true>));
  table.Add(MakeDataMovementOp("BATCH_TO_SPACE_ND", {Data("input"), Sizes("block_shape"), Sizes("crops")},
                               InferBatchToSpace, MoveBlocks<false>));
}

}  // namespace tenon::ops
