// Support checks that many rows of the operator table share.
#pragma once

#include <optional>
#include <string>

#include "steps/operands.h"
#include "tenon/plugin/query.hpp"
#include "xnn/filter.h"

namespace tenon::xnnpack {

using plugin::CheckActivationIsClamp, plugin::CheckConstant, plugin::DescribeTensor, plugin::UnsupportedReason;

using Condition = UnsupportedReason (*)(Node);

// The kinds of tensor that steps compute on, as a set.
enum Types : uint32_t {
  kFloat = 1,
  kQuantized = 2,  // int8 or uint8, with one scale.
  kHalf = 4,
  kFloatOrQuantized = kFloat | kQuantized,
};

UnsupportedReason CheckTypeSupport(Tensor tensor, uint32_t types);
UnsupportedReason CheckSameType(Tensor input, Tensor output);
// Also the same scale and zero point.
UnsupportedReason CheckSameEncoding(Tensor input, Tensor output);
// XNNPACK's fixed-point kernels each cover a range of ratios, from `low` up to `high`, and do not check it.
UnsupportedReason CheckScaleRatio(float ratio, float low, float high);
UnsupportedReason CheckFilterSupport(const Filter& filter, Tensor input, Tensor output);
// For nodes that only the Highway kernels can run.
UnsupportedReason CheckHighwaySupport();

UnsupportedReason CheckFirstInputType(Node node);
UnsupportedReason CheckFirstInputEncoding(Node node);
UnsupportedReason CheckAllInputTypes(Node node);
UnsupportedReason CheckRank(Node node);
UnsupportedReason CheckBeta(Node node);
UnsupportedReason CheckNoActivation(Node node);
// For the operands after the first that give bounds, axes and the like.
UnsupportedReason CheckParametersKnownWhenSized(Node node);

}  // namespace tenon::xnnpack
