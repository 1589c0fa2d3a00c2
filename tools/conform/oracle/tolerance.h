// The allowed error between a plugin's values and the reference's. docs/conformance.md documents it.
#pragma once

#include <vector>

#include "tenon/options.h"
#include "tools/conform/oracle/reference_evaluation.h"

namespace tenon::conform {

struct Tolerance {
  // For each element, in real units. Empty means that they must be equal.
  std::vector<float> allowed;
  // Of a quantized tensor whose operands are exact: its values before rounding.
  std::vector<float> unrounded;
};

// Returns a tolerance for each tensor, assuming exact inputs to `region`: the error of its own operator, plus the
// worst-case error propagated from its operands.
std::vector<Tolerance> ComputeTolerances(const ReferenceEvaluation& evaluation, const Region& region,
                                         Precision precision);

}  // namespace tenon::conform
