// Circle's GGML weight types, which store each block of 32 values together with its scale.
#pragma once

#include "core/graph/graph.h"
#include "schema/model_generated.h"

namespace tenon {

bool IsGgmlType(schema::TensorType type);

// Sets the type, data and quantization of `tensor`, whose stored shape has been read. The result is blockwise int4 or
// int8, or float32 for Q4_1, whose offsets are not whole steps.
Status DecodeGgmlBlocks(schema::TensorType type, const SharedBytes& blocks, Tensor& tensor);

}  // namespace tenon
