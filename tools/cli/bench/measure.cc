#include "tools/cli/bench/measure.h"

#include <malloc.h>

#include <algorithm>
#include <fstream>

#include "core/base/errors.h"

namespace tenon::cli {
namespace {

constexpr size_t kMinCalls = 3;
constexpr size_t kMaxCalls = 100'000;
constexpr size_t kMaxTracedCalls = 20;

double ToMilliseconds(Clock::duration duration) { return std::chrono::duration<double, std::milli>(duration).count(); }

size_t ReadPeakResidentBytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  size_t kilobytes = 0;
  status >> kilobytes;
  return kilobytes << 10;
}

// So that what ran earlier is neither counted nor reused.
size_t ResetPeakResidentBytes() {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";
  return ReadPeakResidentBytes();
}

// Times whole cycles through the inputs, so that each counts equally. It starts at the second, as the session has just
// run the first.
Result<std::vector<double>> TimeSeries(Session& session, std::span<const BenchmarkInput> benchmark_inputs,
                                       Clock::duration duration) {
  std::vector<double> times;
  const Clock::time_point start = Clock::now();
  while (times.size() < kMinCalls || (Clock::now() - start < duration && times.size() < kMaxCalls)) {
    for (size_t i = 1; i <= benchmark_inputs.size(); ++i) {
      TENON_ASSIGN(times.emplace_back(), benchmark_inputs[i % benchmark_inputs.size()].TimeRun(session));
    }
  }
  return times;
}

}  // namespace

Result<Measurement> Measure(const std::string& path, const Options& options,
                            std::span<const BenchmarkInput> benchmark_inputs, Clock::duration duration) {
  Measurement measurement;
  const size_t resident = ResetPeakResidentBytes();
  const Clock::time_point start = Clock::now();
  TENON_ASSIGN(const Model model, Model::Open(path));
  TENON_ASSIGN(const CompiledModel compiled, model.Compile(options));
  TENON_ASSIGN(Session session, compiled.CreateSession());
  measurement.compile = ToMilliseconds(Clock::now() - start);
  TENON_TRY(benchmark_inputs.front().Run(session));
  measurement.first = ToMilliseconds(Clock::now() - start);

  TENON_ASSIGN(measurement.steady, TimeSeries(session, benchmark_inputs.first(1), duration));
  if (benchmark_inputs.size() > 1) {
    TENON_ASSIGN(measurement.varying, TimeSeries(session, benchmark_inputs, duration));
  }
  measurement.peak_bytes = std::max(ReadPeakResidentBytes(), resident) - resident;

  session.SetTiming(true);
  measurement.traced_calls = static_cast<int>(std::min(measurement.steady.size(), kMaxTracedCalls));
  for (int call = 0; call < measurement.traced_calls; ++call) TENON_TRY(benchmark_inputs.front().Run(session));
  measurement.plan = session.Plan();
  return measurement;
}

double ComputeMeanMilliseconds(const PlanInfo::Partition& partition, const Measurement& measurement) {
  Clock::duration total{};
  for (const auto& [begin, end] : partition.timings) total += end - begin;
  return ToMilliseconds(total) / measurement.traced_calls;
}

}  // namespace tenon::cli
