// Expands sparse constants, so that nothing after the loader has to know of them.
#pragma once

#include "core/graph/graph.h"
#include "core/load/verified_flatbuffer.h"

namespace tenon {

// `tensor` provides the type and the dense shape. Elements that `values` omits are zero bytes.
Result<SharedBytes> Densify(const schema::Sparsity& sparsity, const Tensor& tensor, const SharedBytes& values);

}  // namespace tenon
