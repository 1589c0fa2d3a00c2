// Measurements as text, as JSON and as a trace.
#pragma once

#include <optional>

#include "tools/cli/bench/measure.h"

namespace tenon::cli {

struct BenchmarkResult {
  std::string name;  // Its list of accelerators.
  Measurement whole;
  std::optional<Measurement> by_node;  // With a partition for each node.
};

void PrintBenchText(std::span<const BenchmarkResult> benchmark_results);
void PrintBenchJson(std::span<const BenchmarkResult> benchmark_results);
// In Chrome's trace event format, which Perfetto reads.
std::string FormatTrace(std::span<const BenchmarkResult> benchmark_results);
inline constexpr char kTracePrefix[] = R"({"format":"tenon-trace")";

}  // namespace tenon::cli
