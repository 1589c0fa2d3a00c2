// Helpers for data movement operators.
#pragma once

#include "core/ops/op.h"                    // IWYU pragma: export
#include "core/ops/support/strided_copy.h"  // IWYU pragma: export

namespace tenon::ops {

inline constexpr TypeSet kMovable = kAnyType | kPackedQuantized | kPackedIntegers;

// An operator with one output, made of its Data inputs' elements.
OpDef MakeDataMovementOp(const char* name, std::vector<Operand> inputs, Status (*infer)(ShapeContext&),
                         Status (*evaluate)(KernelContext&));

// Reads a shape operand that must have `count` values. `description` completes "must hold 3 values, ...".
Result<Shape> ReadExactDims(ShapeContext& op, int input, int count, std::string_view description);
// The same, for values that cannot be negative.
Result<Shape> ReadExactSizes(ShapeContext& op, int input, int count, std::string_view description);

// Returns `extent` / `block`, or fails if it is inexact. `extent` is that of input 0's `axis`, including padding.
Result<Dim> DivideAxis(const ShapeContext& op, int axis, const Dim& extent, const Dim& block);

}  // namespace tenon::ops
