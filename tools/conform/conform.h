// The conformance suite: tests a plugin against the rules in docs/plugin-abi.md. See docs/conformance.md.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tenon/options.h"
#include "tenon/result.h"
#include "tools/conform/check_outcome.h"

namespace tenon::conform {

struct Settings {
  std::string plugin;  // A name or a path, with an optional ":N" device index.
  std::map<std::string, std::string> options;
  Precision precision = Precision::kDefault;
  bool isolate = false;
  uint64_t seed = 1;
  std::vector<std::string> filters;  // Patterns that match whole id components. Empty selects every check.
  uint64_t timeout_seconds = 20;     // For one call.
};

// Component 1 of "op/CONV_2D/int8/window" is "CONV_2D". Returns "" if `index` is out of range.
std::string GetIdComponent(std::string_view id, size_t index);

struct CheckResult {
  std::string id;
  Rule rule;  // The violated rule, or else the rule that the check tests.
  Outcome outcome = Outcome::kSkipped;
  std::string detail;
  std::string graph;
  std::string shapes;
  double seconds = 0;
};

// The reason for declining the huge-size checks under isolation or a sanitizer.
inline constexpr const char* kMemoryLimitUnavailable = "the plugin's memory cannot be limited here";

struct Report {
  size_t CountOutcomes(Outcome outcome) const;
  // Fails, with the reason, unless the plugin conforms.
  Status GetStatus() const;

  std::string device;
  std::vector<CheckResult> results;
};

// Lists the selected checks without running them.
Result<std::vector<CheckResult>> ListChecks(const Settings& settings);

// Forks worker processes, so the caller must be single-threaded. `on_progress` receives the partial report and the
// total check count.
Result<Report> RunSuite(const Settings& settings, const std::function<void(const Report&, size_t)>& on_progress = {});

}  // namespace tenon::conform
