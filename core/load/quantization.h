// Reads a tensor's quantization, and converts the forms that `Quantization` cannot express.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/graph/graph.h"
#include "core/load/verified_flatbuffer.h"

namespace tenon {

// The blockwise quantizations read so far, by all that they were read from. Each signature has its own tensor for a
// shared weight, and its scales take a quarter as much memory as the weight.
using BlockwiseQuantizations = std::map<std::vector<int64_t>, std::shared_ptr<const Quantization>>;

// `tensors` are those of the subgraph, which hold blockwise scales. A constant with fractional zero points is converted
// to float32.
Status ReadQuantization(const VerifiedFlatBuffer& source, const schema::Quantization& stored,
                        const std::vector<Tensor>& tensors, BlockwiseQuantizations& blockwise, Tensor& tensor);

// Converts a constant to float32 in place, by its own quantization.
Status DequantizeConstant(Tensor& tensor);

}  // namespace tenon
