#include "steps/layer_filter.h"

#include <cfloat>

namespace tenon::xnnpack {
namespace {

// Has no early exit, so that it is vectorized: a blockwise model has millions of scales.
bool HasSymmetricScales(Tensor tensor) {
  int32_t violations = 0;
  for (const int32_t zero_point : tensor.zero_points()) violations |= zero_point;
  for (const float scale : tensor.scales()) violations |= !(scale >= FLT_MIN) | (scale > FLT_MAX);
  return tensor.is_quantized() && violations == 0;
}

}  // namespace

bool Filter::is_symmetric() const {
  if (values.type() != TENON_INT8 && values.type() != TENON_INT4) return false;
  if (values.raw().block_size != 0 || !HasSymmetricScales(values)) return false;
  return values.scales().size() == 1 || values.raw().quantized_axis == channel_axis();
}

Arithmetic Filter::GetArithmetic(Tensor input) const {
  if (!IsFloat(input)) return Arithmetic::kQuantized;
  const bool nibble_rows = use == kMatrix && values.type() == TENON_INT4 && depth() % 2 == 0;
  if (const int64_t block = values.raw().block_size; block != 0) {
    const bool fits = nibble_rows && block % 32 == 0 && depth() % block == 0 && HasSymmetricScales(values);
    return fits ? Arithmetic::kDynamicBlockwise : Arithmetic::kFloat;
  }
  if (use == kDepthwise || !is_symmetric()) return Arithmetic::kFloat;
  // XNNPACK would take a convolution of one channel to one channel for a depthwise one, and has no kernel for that.
  if (use == kConvolution && values.dim(3) == 1) return Arithmetic::kFloat;
  return nibble_rows ? Arithmetic::kDynamicInt4 : Arithmetic::kDynamic;
}

Filter GetLayerFilter(Node node) {
  const std::string_view op = node.op();
  const Filter::Use use = op == "DEPTHWISE_CONV_2D" ? Filter::kDepthwise
                          : op == "FULLY_CONNECTED" ? Filter::kMatrix
                          : op != "BATCH_MATMUL"    ? Filter::kConvolution
                          : node.Int("adj_y")       ? Filter::kMatrix
                                                    : Filter::kTransposedMatrix;
  return {node.input(1), node.input(op == "TRANSPOSE_CONV" ? 3 : 2), use};
}

}  // namespace tenon::xnnpack
