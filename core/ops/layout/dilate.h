// Dilation of a tensor, with padding or cropping of its edges.
#pragma once

#include "core/ops/op.h"

namespace tenon::ops {

// Resolves "dilation" and "padding" for input 0, and gives the shape that results. Negative padding crops.
Result<Shape> ResolveDilateAndPad(ShapeContext& op, const Shape& dilation, const Shape& padding);

// Writes input 0, dilated and padded, to `to`, with `pad_value` everywhere else.
void DilateAndPad(KernelContext& op, const TensorView& pad_value, const MutableTensorView& to);

// A list attribute of `count` values, none below `min_value`. If it is absent, each is `default_value`.
Result<Shape> ReadListAttribute(const ShapeContext& op, std::string_view name, int count, int64_t min_value,
                                int64_t default_value);

}  // namespace tenon::ops
