// The operators that are not written as they are. Each lowering gets a node's operator, with operands in encodings
// that LiteRT takes, and adds the operators that compute its outputs.
#pragma once

#include <optional>

#include "core/export/model_builder.h"

namespace tenon::exporter {

using Lowering = void(ModelBuilder& builder, plugin::Node node, Operator op);

// layer_lowerings.cc
Lowering LowerConvolution, LowerTransposedConvolution, LowerFullyConnected, LowerA4w2FullyConnected, LowerNorm;
// Completes the operands of a convolution or FULLY_CONNECTED, before their encodings are converted.
void PrepareLayer(ModelBuilder& builder, Operator& op);

// layout_lowerings.cc
Lowering LowerReshape, LowerTranspose, LowerSlice, LowerPad, LowerSpaceToBatch, LowerReverse, LowerSetItem;
// Copies `result` to `output` by a RESHAPE that spells out the known extents. A compiler infers none from a shape
// operand that is an input, and then chooses slow kernels for the layers that follow.
void RestoreKnownExtents(ModelBuilder& builder, TensorIndex result, TensorIndex output);

// elementwise_lowerings.cc
Lowering LowerBroadcast, LowerPrelu, LowerReduction, LowerRequantization, LowerRound;

// Returns nullopt if `input`, which the attribute is resolved from, is not a constant, or if an entry is unknown.
std::optional<Dims> FindResolved(ModelBuilder& builder, plugin::Node node, std::string_view name, TensorIndex input);
// The product of each run of consecutive `dims`. `run_starts` has the first axis of each.
Dims MergeAxes(const ModelBuilder& builder, const Dims& dims, const std::vector<int>& run_starts);
// Adds `op` with a result of `dims`, and reshapes that to the output.
void AddOperatorWithDims(ModelBuilder& builder, Operator op, const Dims& dims);

}  // namespace tenon::exporter
