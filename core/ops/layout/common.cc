#include "core/ops/layout/common.h"

namespace tenon::ops {

OpDef MakeDataMovementOp(const char* name, std::vector<Operand> inputs, Status (*infer)(ShapeContext&),
                         Status (*evaluate)(KernelContext&)) {
  return {.name = name,
          .types = kMovable,
          .inputs = std::move(inputs),
          .outputs = {Data("output")},
          .operand_conversion = OperandConversion::kDataMovement,
          .infer = infer,
          .evaluate = evaluate};
}

Result<Shape> ReadExactDims(ShapeContext& op, int input, int count, std::string_view description) {
  if (ProvablyDifferent(ElementCount(op.shape(input)), count)) {
    return MakeInvalidInputError("{} must hold {} values, {}", op.Describe(input), count, description);
  }
  if (op.tracked(input) || op.data(input)) return op.Dims(input);
  Shape unknown;
  for (int i = 0; i < count; ++i) unknown.push_back(op.Unknown(Interval{}));
  return unknown;
}

Result<Shape> ReadExactSizes(ShapeContext& op, int input, int count, std::string_view description) {
  TENON_ASSIGN(Shape sizes, ReadExactDims(op, input, count, description));
  for (Dim& size : sizes) {
    if (ProvablyLess(size, 0) || ProvablyLess(kMaxExtent, size)) {
      return MakeInvalidInputError("{} holds {}, but its values must be from 0 to {}", op.Describe(input),
                                   size.ToString(), kMaxExtent);
    }
    size = size.Bounded(kAnyExtent);
  }
  return sizes;
}

Result<Dim> DivideAxis(const ShapeContext& op, int axis, const Dim& extent, const Dim& block) {
  Dim blocks = FloorDiv(extent, block);
  if (!blocks.is_undefined() && !ProvablyDifferent(blocks * block, extent)) return blocks;
  return MakeInvalidInputError("{}: the extent of axis {}, including any padding, is {}, but must be a multiple of {}",
                               op.Describe(0), axis, extent.ToString(), block.ToString());
}

}  // namespace tenon::ops
