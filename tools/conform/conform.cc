#include "tools/conform/conform.h"

#include <fnmatch.h>

#include <algorithm>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "tools/conform/checks/check.h"
#include "tools/conform/graphs/graph_text.h"
#include "tools/conform/supervisor.h"

namespace tenon::conform {
namespace {

bool MatchesFilter(const std::string& filter, const std::string& id) {
  const std::string pattern = fmt::format("*/{}{}*", filter, filter.ends_with('/') ? "" : "/");
  return fnmatch(pattern.c_str(), fmt::format("/{}/", id).c_str(), 0) == 0;
}

// Always includes the first check, which loads the plugin.
Result<std::vector<const Check*>> SelectChecks(std::span<const std::string> filters) {
  const std::span<const Check> all = GetAllChecks();
  std::vector<bool> is_selected(all.size(), filters.empty());
  for (const std::string& filter : filters) {
    bool is_used = false;
    for (size_t i = 0; i < all.size(); ++i) {
      if (MatchesFilter(filter, all[i].id)) is_selected[i] = is_used = true;
    }
    if (!is_used) return MakeInvalidInputError("no check matches {}. --list shows their ids.", QuoteText(filter));
  }
  std::vector<const Check*> selected;
  for (size_t i = 0; i < all.size(); ++i) {
    if (i == 0 || is_selected[i]) selected.push_back(&all[i]);
  }
  return selected;
}

bool RunsGraph(const CheckResult& result) {
  return !result.id.starts_with("plugin/") && !result.id.starts_with("query/");
}

}  // namespace

std::string GetIdComponent(std::string_view id, size_t index) {
  const std::vector<std::string_view> parts = Split(id, '/');
  return index < parts.size() ? std::string(parts[index]) : "";
}

size_t Report::CountOutcomes(Outcome outcome) const {
  return std::ranges::count(results, outcome, &CheckResult::outcome);
}

Status Report::GetStatus() const {
  if (results[0].outcome != Outcome::kPassed)
    return MakeInvalidInputError("the plugin cannot be tested: {}", results[0].detail);
  if (const size_t failure_count = CountOutcomes(Outcome::kFailed) + CountOutcomes(Outcome::kCrashed);
      failure_count > 0) {
    return MakeInvalidInputError("the plugin does not conform: {} of {} checks failed or crashed", failure_count,
                                 results.size());
  }
  const auto has_computed = [](const CheckResult& result) {
    return RunsGraph(result) && result.outcome == Outcome::kPassed;
  };
  const auto first = std::ranges::find_if(results, RunsGraph);
  if (first == results.end() || std::ranges::any_of(results, has_computed)) return {};
  const char* remedy = results.size() < GetAllChecks().size()
                           ? "Choose other checks, or leave out --filter."
                           : "The suite has no graphs of a vendor's own operators, since it cannot know their results. "
                             "If those are all that the plugin takes, have it also take one that Tenon knows, such as "
                             "ADD or RESHAPE: its resizing, buffers, threads and memory are then tested on that.";
  return MakeInvalidInputError(
      "the plugin broke no rule, but is untested: it declined every graph, such as that of {}, with {}. {}", first->id,
      QuoteText(first->detail), remedy);
}

Result<std::vector<CheckResult>> ListChecks(const Settings& settings) {
  TENON_ASSIGN(const std::vector<const Check*> checks, SelectChecks(settings.filters));
  std::vector<CheckResult> results;
  results.reserve(checks.size());
  for (const Check* check : checks) results.push_back({check->id, check->rule});
  return results;
}

Result<Report> RunSuite(const Settings& settings, const std::function<void(const Report&, size_t)>& on_progress) {
  TENON_ASSIGN(const std::vector<const Check*> checks, SelectChecks(settings.filters));
  return Supervise(settings, checks, on_progress);
}

}  // namespace tenon::conform
