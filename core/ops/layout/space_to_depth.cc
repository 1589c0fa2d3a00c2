// SPACE_TO_DEPTH moves square blocks of pixels into channels; DEPTH_TO_SPACE moves them back.
#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

Status InferSpaceToDepth(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 4));
  TENON_ASSIGN(const Dim block, op.ReadPositiveAttribute("block_size"));
  const Shape& input = op.shape(0);
  TENON_ASSIGN(const Dim height, DivideAxis(op, 1, input[1], block));
  TENON_ASSIGN(const Dim width, DivideAxis(op, 2, input[2], block));
  op.SetOutput(0, {input[0], height, width, input[3] * block * block});
  return {};
}

Status InferDepthToSpace(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 4));
  TENON_ASSIGN(const Dim block, op.ReadPositiveAttribute("block_size"));
  const Shape& input = op.shape(0);
  TENON_ASSIGN(const Dim channels, DivideAxis(op, 3, input[3], block * block));
  op.SetOutput(0, {input[0], input[1] * block, input[2] * block, channels});
  return {};
}

// Both are a transposition of [rows of blocks, a, b, one row of a block], where one of a and b is the block's height
// and the other counts the blocks in a row.
template <bool kToDepth>
Status SwapBlockAxes(KernelContext& op) {
  const int64_t block = op.attributes().Int("block_size");
  const ExtentsView deep = kToDepth ? op.output().shape : op.input(0).shape;
  const int64_t run = deep[3] / block;
  const int64_t a = kToDepth ? block : deep[2];
  const int64_t b = kToDepth ? deep[2] : block;
  StridedCopy copy(op.input(0), op.output());
  copy.Repeat(deep[0] * deep[1], a * b * run, a * b * run).Repeat(b, run, a * run).Repeat(a, b * run, run);
  copy.Repeat(run, 1, 1).Run(op.threads());
  return {};
}

}  // namespace

void DefineSpaceToDepth(OpTable& table) {
  table.Add(MakeDataMovementOp("SPACE_TO_DEPTH", {Data("input")}, InferSpaceToDepth, SwapBlockAxes<true>));
  table.Add(MakeDataMovementOp("DEPTH_TO_SPACE", {Data("input")}, InferDepthToSpace, SwapBlockAxes<false>));
}

}  // namespace tenon::ops
