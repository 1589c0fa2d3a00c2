// Hands the constant filter and bias of a convolution or matrix multiplication to XNNPACK, in a form that it has
// kernels for.
#pragma once

#include "steps/layer_filter.h"
#include "xnn/subgraph.h"

namespace tenon::xnnpack {

struct FilterOperands {
  ValueId input, filter, bias;
};

// Also quantizes `input_value`, which holds `input`, if the arithmetic is dynamic.
FilterOperands DefineFilterOperands(Subgraph& subgraph, const Filter& filter, Tensor input, ValueId input_value);

}  // namespace tenon::xnnpack
