#include "tools/cli/conform/report.h"

#define BOOST_BIND_GLOBAL_PLACEHOLDERS  // Or property_tree prints a deprecation notice about itself.

#include <boost/algorithm/string/replace.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <set>
#include <sstream>

#include "tenon/option_table.h"
#include "tools/cli/text/json.h"
#include "tools/cli/text/table.h"

namespace tenon::cli {
namespace {

using conform::CheckResult;
using conform::GetIdComponent;
using conform::Outcome;
using conform::Report;
using conform::Settings;

const char* GetOutcomeName(Outcome outcome) { return conform::kOutcomeNames[static_cast<int>(outcome)]; }

std::string QuoteShellWord(const std::string& word) {
  const auto is_safe = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::strchr("_-+./:=,", letter);
  };
  if (!word.empty() && std::ranges::all_of(word, is_safe)) return word;
  return "'" + boost::replace_all_copy(word, "'", "'\\''") + "'";
}

std::string FormatRepeatCommand(const Settings& settings, const CheckResult& result) {
  std::string command = fmt::format("tenon conform {} --seed {}", QuoteShellWord(settings.plugin), settings.seed);
  for (const auto& [key, value] : settings.options)
    command += " --option " + QuoteShellWord(fmt::format("{}={}", key, value));
  if (settings.precision != Precision::kDefault)
    command += fmt::format(" --precision {}", GetPrecisionName(settings.precision));
  if (settings.isolate) command += " --isolate";
  return fmt::format("{} --filter {}", command, QuoteShellWord(result.id));
}

std::string FormatFailure(const Settings& settings, const CheckResult& result) {
  const conform::RuleText& rule = conform::GetRuleText(result.rule);
  std::string text =
      fmt::format("  rule    {}: {}\n  found   {}\n", rule.number, rule.summary, EscapeForTerminal(result.detail));
  if (!result.graph.empty())
    text += fmt::format("  graph   {}\n", boost::replace_all_copy(result.graph, "\n", "\n          "));
  if (!result.shapes.empty()) text += fmt::format("  shapes  {}\n", result.shapes);
  return fmt::format("{}  repeat  {}\n", text, EscapeForTerminal(FormatRepeatCommand(settings, result)));
}

struct OutcomeCounts {
  int passed = 0;
  int failed = 0;
  int total = 0;
};
using Support = std::map<std::string, std::map<std::string, OutcomeCounts>>;  // By operator, and then by encoding.

Support SummarizeSupport(const Report& report) {
  Support support;
  for (const CheckResult& result : report.results) {
    if (!result.id.starts_with("op/") && !result.id.starts_with("composite/tenon.")) continue;
    OutcomeCounts& counts = support[GetIdComponent(result.id, 1)][GetIdComponent(result.id, 2)];
    counts.passed += result.outcome == Outcome::kPassed ? 1 : 0;
    counts.failed += conform::IsFailure(result.outcome) ? 1 : 0;
    ++counts.total;
  }
  for (auto& [op, encodings] : support)
    std::erase_if(encodings, [](const auto& each) { return each.second.passed + each.second.failed == 0; });
  std::erase_if(support, [](const auto& each) { return each.second.empty(); });
  return support;
}

void PrintSupport(const Report& report) {
  Table table;
  for (const auto& [op, encodings] : SummarizeSupport(report)) {
    std::vector<std::string> cells;
    for (const auto& [name, counts] : encodings) {
      cells.push_back(counts.passed == counts.total ? name
                                                    : fmt::format("{} {}/{}", name, counts.passed, counts.total));
      if (counts.failed > 0) cells.back() += fmt::format(" ({} WRONG)", counts.failed);
    }
    table.Add({op, Join(cells)});
  }
  table.Print("Supported, with the number of variants passed where that is not all");
}

// One bug fails many checks, so only the first of each kind is shown in full.
void PrintFailures(const Settings& settings, const Report& report) {
  constexpr size_t kMaxDetailedFailures = 25;
  std::set<std::pair<conform::Rule, std::string>> kinds;
  std::vector<std::string> others;
  for (const CheckResult& result : report.results) {
    if (!conform::IsFailure(result.outcome)) continue;
    if (kinds.size() < kMaxDetailedFailures && kinds.emplace(result.rule, GetIdComponent(result.id, 1)).second) {
      fmt::print("\n{}: {}\n{}", GetOutcomeName(result.outcome), result.id, FormatFailure(settings, result));
    } else {
      others.push_back(result.id);
    }
  }
  if (!others.empty()) fmt::print("\nAlso wrong: {}. --json has them all.\n", JoinAbridged(others, 10));
}

}  // namespace

void DrawProgress(const Report& partial_report, size_t total) {
  constexpr size_t kWidth = 30;
  const size_t done = partial_report.results.size();
  fmt::print(stderr, "\r\33[K");
  if (done == total || (done > 0 && partial_report.results[0].outcome != Outcome::kPassed)) return;
  fmt::print(stderr, "[{:{}}] {}/{}, {} wrong", std::string(done * kWidth / total, '#'), kWidth, done, total,
             partial_report.CountOutcomes(Outcome::kFailed) + partial_report.CountOutcomes(Outcome::kCrashed));
}

void PrintConformance(const Settings& settings, const Report& report) {
  if (report.results[0].outcome != Outcome::kPassed) return;  // The error message is the whole report.
  fmt::print("{}, seed {}\n", EscapeForTerminal(report.device), settings.seed);
  PrintSupport(report);
  PrintFailures(settings, report);
  fmt::print("\n{} passed, {} declined, {} failed, {} crashed", report.CountOutcomes(Outcome::kPassed),
             report.CountOutcomes(Outcome::kDeclined), report.CountOutcomes(Outcome::kFailed),
             report.CountOutcomes(Outcome::kCrashed));
  if (const size_t skipped = report.CountOutcomes(Outcome::kSkipped); skipped > 0) fmt::print(", {} skipped", skipped);
  const char* conclusion =
      settings.filters.empty() ? " The plugin conforms." : " Only a run without --filter shows that it conforms.";
  fmt::print(".{}\n", report.GetStatus().ok() ? conclusion : "");
}

std::string FormatConformanceJson(const Settings& settings, const Report& report) {
  Json json = {{"conforms", report.GetStatus().ok()}, {"device", report.device}, {"seed", settings.seed}};
  for (size_t i = 0; i < std::size(conform::kOutcomeNames); ++i)
    json[conform::kOutcomeNames[i]] = report.CountOutcomes(static_cast<Outcome>(i));
  json["support"] = Json::object();
  for (const auto& [op, encodings] : SummarizeSupport(report)) {
    for (const auto& [name, counts] : encodings)
      json["support"][op][name] = {{"passed", counts.passed}, {"variants", counts.total}};
  }
  Json& checks = json["checks"];
  for (const CheckResult& result : report.results) {
    Json& check = checks.emplace_back(Json{{"id", result.id},
                                           {"rule", conform::GetRuleText(result.rule).number},
                                           {"outcome", GetOutcomeName(result.outcome)},
                                           {"seconds", std::round(result.seconds * 1e4) / 1e4}});
    if (!result.detail.empty()) check["detail"] = result.detail;
    if (!conform::IsFailure(result.outcome)) continue;
    check.update(
        {{"graph", result.graph}, {"shapes", result.shapes}, {"repeat", FormatRepeatCommand(settings, result)}});
  }
  return SerializeJson(json);
}

std::string FormatConformanceJunit(const Settings& settings, const Report& report) {
  boost::property_tree::ptree document;
  boost::property_tree::ptree& suite = document.add("testsuites.testsuite", "");
  suite.put("<xmlattr>.name", EscapeForTerminal("tenon conform " + settings.plugin));
  suite.put("<xmlattr>.tests", report.results.size());
  suite.put("<xmlattr>.failures", report.CountOutcomes(Outcome::kFailed));
  suite.put("<xmlattr>.errors", report.CountOutcomes(Outcome::kCrashed));
  suite.put("<xmlattr>.skipped", report.CountOutcomes(Outcome::kDeclined) + report.CountOutcomes(Outcome::kSkipped));
  for (const CheckResult& result : report.results) {
    boost::property_tree::ptree& test = suite.add("testcase", "");
    test.put("<xmlattr>.classname", GetIdComponent(result.id, 0));
    test.put("<xmlattr>.name", result.id);
    test.put("<xmlattr>.time", fmt::format("{:.4f}", result.seconds));
    if (result.outcome == Outcome::kPassed) continue;
    const char* element_name = result.outcome == Outcome::kFailed ? "failure" : "error";
    (conform::IsFailure(result.outcome) ? test.add(element_name, FormatFailure(settings, result))
                                        : test.add("skipped", ""))
        .put("<xmlattr>.message", EscapeForTerminal(result.detail));
  }
  std::ostringstream text;
  boost::property_tree::write_xml(text, document, boost::property_tree::xml_writer_make_settings<std::string>(' ', 1));
  return text.str();
}

}  // namespace tenon::cli
