// Elementwise operators of one or two operands.
#pragma once

#include "lowering/builder.h"
#include "lowering/conditions.h"

namespace tenon::xnnpack {

// Declines an elementwise node that has no accurate kernel on this CPU. Accepts any other node.
UnsupportedReason CheckElementwiseKernel(Node node);
UnsupportedReason CheckBinarySupport(Node node);
UnsupportedReason CheckAddScales(Node node);
UnsupportedReason CheckMulScales(Node node);
UnsupportedReason CheckLeakyReluScales(Node node);
UnsupportedReason CheckConversionSupport(Node node);

void LowerUnary(Builder& builder, Node node, xnn_unary_operator op);
void LowerBinary(Builder& builder, Node node, xnn_binary_operator op);
// Whether a matrix product is a float BATCH_MATMUL of depth 1, which equals a MUL with broadcasting.
bool IsOuterProduct(Node node);
void LowerOuterProduct(Builder& builder, Node node);

}  // namespace tenon::xnnpack
