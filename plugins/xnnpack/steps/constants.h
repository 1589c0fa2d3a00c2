// Reading and releasing constants, and host memory for what is made from them.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "steps/operands.h"
#include "tenon/plugin/weights.hpp"

namespace tenon::xnnpack {

struct HostRelease {
  void operator()(std::byte* memory) const { plugin::host->release(memory); }
};
using HostBytes = std::unique_ptr<std::byte, HostRelease>;
HostBytes AllocateFromHost(size_t bytes);

using plugin::PackedWeights;
using plugin::WeightKey;

// Lets the host drop a constant's pages, now that it is packed.
void ReleaseConstantPages(Tensor constant);

// A constant's real values, whatever its stored type. Float constants are not copied.
class FloatValues {
 public:
  explicit FloatValues(Tensor constant);
  // Null for an operand that is left out.
  const float* data() const { return expanded_.empty() ? stored_ : expanded_.data(); }

 private:
  const float* stored_ = nullptr;
  std::vector<float> expanded_;
};

}  // namespace tenon::xnnpack
