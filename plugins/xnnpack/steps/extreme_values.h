// Support for the kernels that are wrong for NaN, infinite or huge activations: XNNPACK's, and any that quantize
// floats. The outputs that such values reach are computed directly instead.
#pragma once

#include <array>
#include <span>

#include "steps/constants.h"
#include "steps/layer_filter.h"

namespace tenon::xnnpack {

// False if any is NaN.
bool AreMagnitudesBelow(std::span<const float> values, float limit);
inline bool AreAllFinite(std::span<const float> values) { return AreMagnitudesBelow(values, INFINITY); }
// The minimum and maximum of `values` and 0. If a value is not finite, neither is one of the two.
std::array<float, 2> FindRange(std::span<const float> values);

// Makes the host compile the partition elsewhere.
[[noreturn]] void DeclineNonFiniteConstants(Node node);

// Multiplies float activations by a filter's real values, in scalar float64 arithmetic.
class DirectFilter {
 public:
  // Allocates nothing if `is_dynamic`.
  DirectFilter(const Filter& filter, bool is_dynamic);

  // Returns what `pixel`, at `tap` of the window, adds to output `channel`.
  double SumProducts(std::span<const float> pixel, int64_t tap, int64_t channel) const;

 private:
  double GetWeight(int64_t index, int64_t channel) const;

  Filter filter_;
  FloatValues float_weights_;  // Null if dynamic.
};

}  // namespace tenon::xnnpack
