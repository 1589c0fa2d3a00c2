// The inputs of one run, with its expected outputs and tolerances.
#pragma once

#include "tools/conform/oracle/tolerance.h"

namespace tenon::conform {

class TestVector : public ReferenceEvaluation {
 public:
  // A size at which the graph is not valid, as some empty ones are, counts as declined.
  // `first_input` replaces the random bytes of the region's first input.
  TestVector(const PreparedTestGraph& test_graph, const Region& region, const SymbolValues& symbol_values,
             uint64_t seed, Precision precision, std::span<const std::byte> first_input = {});

  // Returns initial contents for an output, in which every element fails verification.
  std::vector<std::byte> MakePoisonedOutput(TensorId output) const;
  // Throws a CheckOutcome unless the dense bytes in `actual` are within tolerance.
  void VerifyOutput(TensorId output, std::span<const std::byte> actual) const;
  bool IsWithinTolerance(TensorId output, std::span<const std::byte> actual) const;

  const Region& region;  // The nodes under test. The reference computes their inputs.

 private:
  std::vector<Tolerance> tolerances_;
};

}  // namespace tenon::conform
