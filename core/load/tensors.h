// Reads a subgraph's tensors: their types, stored shapes, quantization and data.
#pragma once

#include "core/graph/graph.h"
#include "core/load/quantization.h"

namespace tenon {

Result<std::vector<Tensor>> ReadTensors(const VerifiedFlatBuffer& source, const schema::Subgraph& subgraph,
                                        BlockwiseQuantizations& blockwise);

}  // namespace tenon
