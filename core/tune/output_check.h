// Whether a placement's outputs agree with those of "reference".
#pragma once

#include "tenon/benchmark_input.h"

namespace tenon {

class OutputCheck {
 public:
  // Runs `benchmark_inputs` on `reference`, a new session, and keeps the outputs. `benchmark_inputs` must outlive the
  // check.
  static Result<OutputCheck> Create(const ModelFile& file, Precision precision, Session& reference,
                                    std::span<const BenchmarkInput> benchmark_inputs);

  // Runs the inputs on a new session. The error names the output that differs.
  Status Check(Session& session) const;

 private:
  struct Values {
    std::vector<int64_t> shape;
    std::vector<float> numbers;
    bool are_labels = false;  // Integers that are either right or wrong, such as indices.
  };

  Result<std::vector<Values>> RunAll(Session& session) const;

  std::span<const BenchmarkInput> benchmark_inputs_;
  double tolerance_ = 0;
  bool is_unordered_ = false;
  std::vector<Values> expected_;  // Each output for each BenchmarkInput.
};

}  // namespace tenon
