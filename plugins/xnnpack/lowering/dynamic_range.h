// Packs the int8 or int4 matrix of a layer with float activations, for the dynamic-range kernels.
#pragma once

#include <optional>

#include "highway/steps/dynamic_range.h"
#include "lowering/builder.h"

namespace tenon::xnnpack {

// Returns nothing, having packed nothing, if those kernels do not apply to the layer or to this CPU.
std::optional<DynamicRangePlan> PlanDynamicRangeMatmul(Builder& builder, Node node);

}  // namespace tenon::xnnpack
