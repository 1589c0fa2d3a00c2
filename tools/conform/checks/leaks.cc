// Leak checks: repeated cycles of calls may fill a cache, but resource usage must then stop growing.
#include <chrono>
#include <cmath>

#include "tools/conform/checks/check_context.h"
#include "tools/conform/harness/progress_state.h"
#include "tools/conform/harness/resource_usage.h"

namespace tenon::conform {
namespace {

constexpr int kCycleCount = 1000;
constexpr int kIntervalCount = 5;  // The first interval is a warm-up for caches.

using Usages = std::array<ResourceUsage, 4>;

// Describes the resource that grew in every interval, and its growth per cycle. A slow device runs fewer cycles, to
// stay within `time_budget`.
std::optional<std::string> MeasureGrowth(const std::function<void()>& cycle, int cycle_count,
                                         std::chrono::milliseconds time_budget, const Usages& initial_usage) {
  constexpr int kMinCycleCount = 2;
  Usages last = MeasureUsage();
  std::array<double, 4> min_growth = {INFINITY, INFINITY, INFINITY, INFINITY};
  for (int interval = 0; interval < kIntervalCount; ++interval) {
    const auto end = std::chrono::steady_clock::now() + time_budget / kIntervalCount;
    int completed_count = 0;
    for (; completed_count < cycle_count / kIntervalCount &&
           (completed_count < kMinCycleCount || std::chrono::steady_clock::now() < end);
         ++completed_count)
      cycle();
    const Usages now = MeasureUsage();
    for (size_t i = 0; i < now.size(); ++i) {
      const int64_t total = now[i].amount - initial_usage[i].amount;
      if (total > now[i].leak_threshold)
        throw MakeRuleViolation(Rule::kLeaks, "usage grew by {} {} over the cycles", total, now[i].unit);
      if (interval > 0)
        min_growth[i] = std::min(min_growth[i], static_cast<double>(now[i].amount - last[i].amount) / completed_count);
    }
    last = now;
  }
  for (size_t i = 0; i < last.size(); ++i) {
    if (min_growth[i] >= last[i].min_leak_per_cycle) return fmt::format("{:.1f} {}", min_growth[i], last[i].unit);
  }
  return std::nullopt;
}

// Growth counts as a leak only if it persists through longer series: malloc's per-thread caches in a driver's threads
// take thousands of cycles to fill.
void RepeatAndDetectLeaks(const std::function<void()>& cycle, int cycle_count = kCycleCount) {
  using std::chrono::milliseconds;
  // Confirming a leak takes seconds, so a leak common to all operators is confirmed only a few times.
  constexpr int kMaxReportedLeaks = 3;
  if (SharedProgressState::GetCurrent().CountViolations(Rule::kLeaks) >= kMaxReportedLeaks)
    throw CheckOutcome{Outcome::kSkipped, {}, "similar checks have leaked"};
  cycle();
  const Usages initial_usage = MeasureUsage();
  const std::optional<std::string> unsupported_reason = CatchDeclined([&] {
    std::optional<std::string> growth = MeasureGrowth(cycle, cycle_count, milliseconds(cycle_count), initial_usage);
    for (const int extended_count : {std::max(2 * cycle_count, 300), 5000}) {
      if (growth) growth = MeasureGrowth(cycle, extended_count, milliseconds(10'000), initial_usage);
    }
    if (growth) throw MakeRuleViolation(Rule::kLeaks, "each cycle leaks {}", *growth);
  });
  if (unsupported_reason)
    throw MakeRuleViolation(Rule::kLeaks, "a later cycle was declined although the first succeeded: {}",
                            *unsupported_reason);
}

constexpr BufferPlacement kReusedBuffers = {.reuses_buffers = true};

// Each cycle queries, compiles, runs and destroys a program.
void RepeatProgramLifecycle(CheckContext& check_context, const GraphSpec& spec, int cycle_count) {
  const Partition partition(check_context.device(), spec);
  const TestVector test_vector = partition.MakeTestVector(kSmallSize);
  const TestVector other = partition.MakeTestVector(kDefaultSize);
  const bool resizes = !check_context.setup().takes_fixed_shapes;
  RepeatAndDetectLeaks(
      [&] {
        Query(check_context.device(), *partition.test_graph);
        InstanceRunner runner(partition, nullptr, std::make_shared<const Program>(partition, test_vector));
        if (resizes) CatchDeclined([&] { runner.Resize(other); });
        runner.Run(test_vector, BufferPlacement());
      },
      cycle_count);
}

void CheckOperatorLeaks(CheckContext& check_context, const GraphSpec& spec) {
  RepeatProgramLifecycle(check_context, spec, 20);
}

// Restarts the worker first, because a device that earlier checks ran out of memory would only decline.
void CheckProgramLeaks(CheckContext& check_context, const GraphSpec& spec) {
  check_context.RestartInNewProcess();
  RepeatProgramLifecycle(check_context, spec, kCycleCount);
}

void CheckDeviceLeaks(CheckContext& check_context) {
  RepeatAndDetectLeaks([&] {
    const Device device(check_context.setup());
    const Context context(device);
  });
}

// The next three checks keep the parent objects alive, because destroying a parent could release the leaked resources.
void CheckInstanceLeaks(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(check_context.device(), spec);
  const TestVector test_vector = partition.MakeTestVector(kSmallSize);
  const Context context(check_context.device());
  RepeatAndDetectLeaks([&] { InstanceRunner(partition, &context).Run(test_vector, BufferPlacement()); });
}

void CheckResizeLeaks(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(check_context.device(), spec);
  const TestVector test_vectors[] = {partition.MakeTestVector(kDefaultSize), partition.MakeTestVector(kSmallSize)};
  InstanceRunner runner(partition);
  RepeatAndDetectLeaks([&] {
    for (const TestVector& test_vector : test_vectors) runner.Run(test_vector, kReusedBuffers);
  });
}

void CheckRunLeaks(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(check_context.device(), spec);
  const TestVector test_vector = partition.MakeTestVector(kSmallSize);
  InstanceRunner runner(partition);
  RepeatAndDetectLeaks([&] { runner.Run(test_vector, kReusedBuffers); });
}

void CheckSaveLeaks(CheckContext& check_context, const GraphSpec& spec) {
  if (!check_context.device().cache) throw MakeDeclinedOutcome("the device has no cache extension");
  const Partition partition(check_context.device(), spec);
  const TestVector test_vector = partition.MakeTestVector(kSmallSize);
  RepeatAndDetectLeaks([&] {
    const std::vector<std::byte> bytes = partition.GetOrCompileProgram(test_vector)->Save();
    const Program loaded(partition, test_vector, &bytes);
  });
}

}  // namespace

void AddLeakChecks(Checks& checks) {
  checks.push_back({"plugin/leaks", Rule::kLeaks, CheckDeviceLeaks});
  AddBehaviorChecks(checks, "leaks", GetCaseGroups(), {{"brief", Rule::kLeaks, CheckOperatorLeaks}});
  AddBehaviorChecks(checks, "leaks", GetCategoryGroups(),
                    {{"programs", Rule::kLeaks, CheckProgramLeaks},
                     {"instances", Rule::kLeaks, CheckInstanceLeaks},
                     {"resizes", Rule::kLeaks, CheckResizeLeaks},
                     {"runs", Rule::kLeaks, CheckRunLeaks},
                     {"saves", Rule::kLeaks, CheckSaveLeaks}});
}

}  // namespace tenon::conform
