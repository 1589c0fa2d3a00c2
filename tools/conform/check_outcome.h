// Check outcomes, and the ABI rules that they cite.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace tenon::conform {

enum class Rule : uint8_t {
#define TENON_RULE(name, number, summary) name,
#include "tools/conform/rules.def"
#undef TENON_RULE
};

struct RuleText {
  const char* number;
  const char* summary;
};

inline constexpr RuleText kRules[] = {
#define TENON_RULE(name, number, summary) {number, summary},
#include "tools/conform/rules.def"
#undef TENON_RULE
};

constexpr const RuleText& GetRuleText(Rule rule) { return kRules[std::to_underlying(rule)]; }

// A check is skipped only after similar checks have hung or leaked.
enum class Outcome : uint8_t { kPassed, kDeclined, kFailed, kCrashed, kSkipped };
inline constexpr const char* kOutcomeNames[] = {"passed", "declined", "failed", "crashed", "skipped"};

constexpr bool IsFailure(Outcome outcome) { return outcome == Outcome::kFailed || outcome == Outcome::kCrashed; }

// A check passes by returning, and otherwise throws one of these.
struct CheckOutcome {
  Outcome kind = Outcome::kPassed;
  std::optional<Rule> rule;  // Absent means the check's own.
  std::string detail;
};

template <class... Args>
CheckOutcome MakeRuleViolation(std::optional<Rule> rule, fmt::format_string<Args...> format, Args&&... arguments) {
  return {Outcome::kFailed, rule, fmt::format(format, std::forward<Args>(arguments)...)};
}

inline CheckOutcome MakeDeclinedOutcome(std::string reason) {
  return {Outcome::kDeclined, std::nullopt, std::move(reason)};
}

// Runs `body`. Returns the reason if it is declined, and rethrows any other CheckOutcome.
template <class Body>
std::optional<std::string> CatchDeclined(const Body& body) {
  try {
    body();
    return std::nullopt;
  } catch (const CheckOutcome& outcome) {
    if (outcome.kind != Outcome::kDeclined) throw;
    return outcome.detail;
  }
}

}  // namespace tenon::conform
