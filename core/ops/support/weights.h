// The operands that weighted operators share: filters, weight matrices and biases.
#pragma once

#include <span>

#include "core/ops/op.h"
#include "core/ops/support/gemm.h"

namespace tenon::ops {

// The spatial axes of a filter: [_, height, width, _] or [depth, height, width, _, _].
Result<Shape> GetFilterSize(const ShapeContext& op, int filter);
ExtentsView GetFilterSize(const TensorView& filter);

// These succeed if the operand is omitted.
Status RequireWeights(const ShapeContext& op, int weights, const Dim& outputs, const Dim& inputs);
Status RequireCount(const ShapeContext& op, int input, const Dim& count, const char* reason);
// A bias, or the like, of any shape.
Status RequirePerChannel(const ShapeContext& op, int input, const Dim& channels);

// Empty if `input` is omitted.
std::span<const float> GetFloats(const KernelContext& op, int input);
// Sets every row of output 0 to the bias, as the initial value of the accumulators.
std::span<float> InitializeWithBias(const KernelContext& op, int bias);
// Adds `rows` times the transpose of weights of shape [outputs, inputs] to sums of shape [rows, outputs].
void AccumulateWeightedRows(const KernelContext& op, const Matrix& rows, int weights, std::span<float> sums);

}  // namespace tenon::ops
