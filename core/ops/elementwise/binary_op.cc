#include "core/ops/elementwise/binary_op.h"

#include "core/ops/support/activation.h"

namespace tenon::ops {
namespace {

Status InferBinary(ShapeContext& op, DimFunction track) {
  TENON_ASSIGN(Shape shape, BroadcastShapes(op, op.shape(0), op.shape(1)));
  if (!track || !op.tracked(0) || !op.tracked(1) || GetActivation(op.attributes()) != Activation::kNone) {
    op.SetOutput(0, std::move(shape));
    return {};
  }
  const BroadcastLoop loop(ToExtents(shape), {ToExtents(op.shape(0)), ToExtents(op.shape(1))});
  SetTrackedOutput(op, shape, [&](int64_t i) {
    const BroadcastLoop::PerInput from = loop.GetOffsets(i);
    return track((*op.tracked(0))[from[0]], (*op.tracked(1))[from[1]]);
  });
  return {};
}

}  // namespace

Status ComputeBinaryTiles(KernelContext& op, TileKernel kernel, int64_t cost) {
  const TensorView& a = op.input(0);
  const TensorView& b = op.input(1);
  const MutableTensorView& output = op.output();
  const BroadcastLoop loop(output.shape, {a.shape, b.shape});
  op.threads().ForRanges(output.count(), cost, [&](int64_t begin, int64_t end) {
    loop.ForEachTile(begin, end, [&](const BroadcastLoop::Tile& tile) { kernel(tile, a.data, b.data, output.data); });
  });
  return Activate(op.attributes(), output);
}

OpDef MakeBinaryOp(const char* name, Status (*evaluate)(KernelContext&), TypeSet types, DimFunction track,
                   OperandConversion operand_conversion) {
  return {.name = name,
          .types = types,
          .inputs = {Data("left"), Data("right")},
          .outputs = {Data("output")},
          .operand_conversion = operand_conversion,
          .infer = [track](ShapeContext& op) { return InferBinary(op, track); },
          .evaluate = evaluate};
}

}  // namespace tenon::ops
