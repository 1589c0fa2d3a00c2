// Runs the suite on the plugin in fault_injection/.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "tools/conform/conform.h"

namespace tenon::conform {

inline Report RunSuiteWithSwitches(const std::string& switches, std::vector<std::string> filters,
                                   uint64_t timeout_seconds = 20) {
  setenv("TENON_TEST_SWITCHES", switches.c_str(), 1);
  Result<Report> report =
      RunSuite({.plugin = FAULT_INJECTION_PLUGIN, .filters = std::move(filters), .timeout_seconds = timeout_seconds});
  if (!report.ok()) throw std::runtime_error(report.error().message);
  return *std::move(report);
}

inline std::string FormatFailures(const Report& report) {
  std::string text;
  for (const CheckResult& result : report.results) {
    if (IsFailure(result.outcome) && text.size() < 2000) text += fmt::format("{}: {}\n", result.id, result.detail);
  }
  return text;
}

}  // namespace tenon::conform
