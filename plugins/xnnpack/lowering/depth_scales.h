// Decides whether a filter suits a normalized GEMM, and equalizes it along the depth. Without that, an input channel of
// large values and small weights would dominate each row's norm, and so the error, while adding little to the result.
#pragma once

#include <functional>

#include "highway/kernels/normalized_gemm.h"
#include "lowering/builder.h"
#include "steps/layer_filter.h"

namespace tenon::xnnpack {

// `get_rows` returns the filter's real values as rows of `depth`, and is not called if the scales are packed already.
// The result has no GEMM if `gemm` is null, or the filter is sparse, non-finite or of extreme magnitude.
NormalizedFormat PackDepthScales(Builder& builder, Node node, const Filter& filter, const NormalizedGemm* gemm,
                                 int64_t depth, const std::function<const float*()>& get_rows);

}  // namespace tenon::xnnpack
