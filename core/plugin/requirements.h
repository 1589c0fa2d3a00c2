// Buffer requirements in the plugin ABI's form, and the validation of what a plugin returns.
#pragma once

#include <vector>

#include "core/backend/accelerator.h"

namespace tenon {

class AbiRequirements {
 public:
  // Describes dense host tensors, for a plugin's `resize` to change. Valid until the next call.
  TenonRequirements* Offer(const Region& region, const GraphSizes& sizes);
  // Validates what the plugin wrote, and copies it to `requirements`.
  Status Accept(const Region& region, const GraphSizes& sizes, bool has_device_memory,
                Requirements& requirements) const;

 private:
  std::vector<TenonRequirement> entries_;  // Inputs, outputs, then scratch.
  std::vector<TenonRequirement*> pointers_;
  TenonRequirements raw_ = {};
};

}  // namespace tenon
