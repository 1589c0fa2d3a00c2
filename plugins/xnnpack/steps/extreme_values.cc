#include "steps/extreme_values.h"

#include <bit>

namespace tenon::xnnpack {

bool AreMagnitudesBelow(std::span<const float> values, float limit) {
  // Adding `bias` to the bits of a magnitude carries into the sign bit from `limit` on. This is vectorized on every
  // CPU.
  const uint32_t bias = 0x80000000 - std::bit_cast<uint32_t>(limit);
  uint32_t carries = 0;
  for (const float value : values) carries |= (std::bit_cast<uint32_t>(value) & 0x7fffffff) + bias;
  return carries >> 31 == 0;
}

// Unlike comparisons of floats, those of their bits are vectorized.
std::array<float, 2> FindRange(std::span<const float> values) {
  uint32_t min_bits = std::bit_cast<uint32_t>(-0.0f);
  int32_t max_bits = 0;
  for (const float value : values) {
    min_bits = std::max(min_bits, std::bit_cast<uint32_t>(value));
    max_bits = std::max(max_bits, std::bit_cast<int32_t>(value));
  }
  return {std::bit_cast<float>(min_bits), std::bit_cast<float>(max_bits)};
}

void DeclineNonFiniteConstants(Node node) {
  throw Failure(TENON_UNSUPPORTED,
                std::string(node.op()) + ": the weights or bias contain NaN or infinity; expected finite values");
}

DirectFilter::DirectFilter(const Filter& filter, bool is_dynamic)
    : filter_(filter), float_weights_(is_dynamic ? Tensor() : filter.values) {}

double DirectFilter::GetWeight(int64_t index, int64_t channel) const {
  if (const float* const weights = float_weights_.data()) return weights[index];
  const std::span<const float> scales = filter_.values.scales();
  const int64_t block_size = filter_.values.raw().block_size;
  return double{scales[scales.size() == 1 ? 0
                       : block_size > 0   ? index / block_size
                                          : channel]} *
         filter_.GetSignedValue(index);
}

double DirectFilter::SumProducts(std::span<const float> pixel, int64_t tap, int64_t channel) const {
  const int64_t group_depth = filter_.is_matrix()                 ? std::ssize(pixel)
                              : filter_.use == Filter::kDepthwise ? 1
                                                                  : filter_.values.dim(3);
  const int64_t group = channel / (filter_.channels() / (std::ssize(pixel) / group_depth));
  const int64_t first = filter_.GetIndex(channel, tap * group_depth), stride = filter_.GetIndex(0, 1);
  double sum = 0;
  for (int64_t i = 0; i < group_depth && !std::isnan(sum); ++i) {
    sum += pixel[group * group_depth + i] * GetWeight(first + i * stride, channel);
  }
  return sum;
}

}  // namespace tenon::xnnpack
