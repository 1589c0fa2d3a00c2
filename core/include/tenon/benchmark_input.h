// Builds, runs and times the inputs of one call, as Tune and the `tenon` command do.
#pragma once

#include <span>
#include <vector>

#include "tenon/tune.h"

namespace tenon {

// A Sample with data for every input. It can be run repeatedly on any session of the model.
class BenchmarkInput {
 public:
  // Resizes `session` to `sample`, which validates it, and generates random data for the inputs that have none.
  static Result<BenchmarkInput> Create(Session& session, const Sample& sample, uint64_t seed);
  // An empty `samples` is treated as one empty Sample.
  static Result<std::vector<BenchmarkInput>> CreateAll(Session& session, std::span<const Sample> samples,
                                                       uint64_t seed);

  // Resizes the session, fills the inputs, runs, and fetches the outputs.
  Status Run(Session& session) const;
  // Returns the duration of Run in milliseconds.
  Result<double> TimeRun(Session& session) const;

 private:
  std::vector<SampleInput> inputs_;
  int output_count_ = 0;
};

// Converts `values` to dense elements of a floating-point or integer `type`, with rounding and saturation.
// `quantization` is null or per-tensor.
std::vector<std::byte> EncodeValues(std::span<const float> values, DataType type, const Quantization* quantization);

// `values` must not be empty. `fraction` is from 0 to 1.
double ComputePercentile(std::vector<double> values, double fraction);

}  // namespace tenon
