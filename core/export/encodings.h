// Tenon runs any operator on quantized and 16-bit operands. Where LiteRT does not, the export computes in float32.
#pragma once

#include "core/export/kernel_table.h"
#include "core/export/model_builder.h"

namespace tenon::exporter {

// Whether `kernel` takes the operands of `op` as they are stored.
bool TakesStoredOperands(ModelBuilder& builder, const Kernel& kernel, const Operator& op);

// Returns the real values of `input` as float32, or `input` itself if it is not encoded.
TensorIndex Decode(ModelBuilder& builder, TensorIndex input);
// Converts the float32 tensor `input` to the encoding of `output`.
void Encode(ModelBuilder& builder, TensorIndex input, TensorIndex output);

}  // namespace tenon::exporter
