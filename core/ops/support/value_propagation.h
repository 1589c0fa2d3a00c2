// Propagates the values of small integer tensors as expressions, so that inference can follow shape arithmetic.
#pragma once

#include <cstdint>
#include <functional>

#include "core/ops/shape_context.h"

namespace tenon {

using DimFunction = Dim (*)(const Dim& a, const Dim& b);

inline Dim TrackAdd(const Dim& a, const Dim& b) { return a + b; }
inline Dim TrackMultiply(const Dim& a, const Dim& b) { return a * b; }

// Gives output 0 this shape and, if it is a small int32 or int64 tensor, the values `element(index)`. If one of them
// is Dim::kUndefined, or a number that the kernel would wrap, none is tracked.
void SetTrackedOutput(ShapeContext& op, const Shape& shape, const std::function<Dim(int64_t index)>& element);

}  // namespace tenon
