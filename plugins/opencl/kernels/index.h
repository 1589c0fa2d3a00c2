// Kernels count in 32 bits, which GPUs do far faster than 64. Sizes reach them only through this type.
#pragma once

#include <cstdint>
#include <string>

#include "tenon/plugin/failure.hpp"

namespace tenon::opencl {

class Index {
 public:
  // Leaves headroom for a kernel to round a size up to whole tiles.
  static constexpr int64_t kMax = INT32_MAX - 65535;

  static void Check(int64_t value) {
    if (value >= -kMax && value <= kMax) return;
    throw plugin::Failure(TENON_UNSUPPORTED, "a size of " + std::to_string(value) +
                                                 " is too large for the 32-bit OpenCL kernels; expected at most " +
                                                 std::to_string(kMax));
  }

  Index() = default;
  Index(int64_t value) : value_(static_cast<int32_t>(value)) { Check(value); }
  operator int64_t() const { return value_; }

 private:
  int32_t value_ = 0;
};

}  // namespace tenon::opencl
