// Times one way of running a model.
#pragma once

#include <chrono>
#include <span>

#include "tenon/benchmark_input.h"

namespace tenon::cli {

using Clock = std::chrono::steady_clock;

// Times are in milliseconds.
struct Measurement {
  double compile = 0;           // Opening the file, compiling it and creating a session.
  double first = 0;             // `compile` plus the first call.
  std::vector<double> steady;   // Calls at the first shape.
  std::vector<double> varying;  // Calls that cycle through the shapes. Empty if there is only one.
  size_t peak_bytes = 0;        // Growth of the process's peak resident memory.
  PlanInfo plan;                // With the timings of `traced_calls` further steady calls.
  int traced_calls = 0;
};

// Each series lasts `duration`, or a few calls if those take longer.
Result<Measurement> Measure(const std::string& path, const Options& options,
                            std::span<const BenchmarkInput> benchmark_inputs, Clock::duration duration);

// The time that the partition took in an average traced call.
double ComputeMeanMilliseconds(const PlanInfo::Partition& partition, const Measurement& measurement);

}  // namespace tenon::cli
