// The suite passes correct plugins, continues after crashes and hangs, and matches its documentation.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <set>
#include <sstream>

#include "core/ops/op_table.h"
#include "tests/conform/run_with_switches.h"
#include "tools/conform/checks/operators.h"
#include "tools/conform/graphs/chains.h"
#include "tools/conform/harness/progress_state.h"
#include "tools/conform/oracle/reference_evaluation.h"

namespace tenon::conform {
namespace {

std::string ReadManualPage(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(DOCS_DIRECTORY "/" + name).rdbuf();
  return text.str();
}

TEST(Conform, PassesPluginWithUnusualLegalBehavior) {
  const std::vector<std::string> filters = {"plugin",
                                            "query",
                                            "RESHAPE",
                                            "SLICE/float",
                                            "op/FULLY_CONNECTED/int8",
                                            "op/ADD/int8",
                                            "resize/CONV_2D/float",
                                            "chain/perceptron",
                                            "cut",
                                            "invalid",
                                            "fences/elementwise",
                                            "memory/elementwise",
                                            "sharing/elementwise",
                                            "cache/product"};
  for (const char* benign_options : {"tight column-major truncates groups-pairs lacks-exact",
                                     "wide reads-its-padding pads-rows clears-outputs any-memory fences",
                                     "fixed-shapes device-memory fences refuses-odd-counts", "static-only"}) {
    const Report report = RunSuiteWithSwitches(benign_options, filters);
    EXPECT_EQ(FormatFailures(report), "") << benign_options;
    EXPECT_GT(report.CountOutcomes(Outcome::kPassed), 100U) << benign_options;
  }
}

TEST(Conform, PassesPluginThatUpdatesInPlace) {
  for (const char* benign_options : {"state tight", "state fixed-shapes device-memory fences", "state wide any-memory",
                                     "state static-only lacks-copy"}) {
    const Report report = RunSuiteWithSwitches(benign_options, {"state"});
    EXPECT_EQ(FormatFailures(report), "") << benign_options;
    EXPECT_GT(report.CountOutcomes(Outcome::kPassed), 12U) << benign_options;
  }
}

TEST(Conform, FailsPluginThatRunsNoGraph) {
  for (const char* benign_option : {"declines-everything", "refuses-to-compile"}) {
    const Report report = RunSuiteWithSwitches(benign_option, {"plugin", "query/elementwise", "ADD/float32"});
    EXPECT_EQ(FormatFailures(report), "");
    ASSERT_FALSE(report.GetStatus().ok()) << benign_option;
    EXPECT_TRUE(report.GetStatus().error().message.ends_with("leave out --filter.")) << benign_option;
  }
}

TEST(Conform, ReportsRemedyForPluginWithOnlyCustomOperators) {
  Report report = {.results = *ListChecks({})};
  for (CheckResult& result : report.results) {
    result.outcome = result.id.starts_with("plugin/") ? Outcome::kPassed : Outcome::kDeclined;
    result.detail = "only AcmeGraph";
  }
  const Status verdict = report.GetStatus();
  ASSERT_FALSE(verdict.ok());
  for (const char* part : {"broke no rule", "with 'only AcmeGraph'", "also take one that Tenon knows"})
    EXPECT_TRUE(verdict.error().message.contains(part)) << verdict.error().message;
}

TEST(Conform, GuardPageProtectsSharedProgressState) {
  char* const before = reinterpret_cast<char*>(&SharedProgressState::Create(1)) - 1;
  const auto page = reinterpret_cast<uintptr_t>(before) & -static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  EXPECT_EQ(msync(reinterpret_cast<void*>(page), 1, MS_ASYNC), 0)
      << "the preceding page is unmapped, so a plugin could map it";
  EXPECT_DEATH(*static_cast<volatile char*>(before) = 1, "");
}

TEST(Conform, ContinuesAfterCrash) {
  const Report report = RunSuiteWithSwitches("divides-by-count", {"resize/RELU"});
  EXPECT_EQ(report.CountOutcomes(Outcome::kCrashed), 2U);  // Float and quantized.
  EXPECT_EQ(report.results.back().id, "resize/RELU/quantized/refused");
  EXPECT_GE(report.CountOutcomes(Outcome::kPassed), 15U);
}

TEST(Conform, SkipsSimilarChecksAfterHang) {
  const Report report = RunSuiteWithSwitches("hangs", {"op/RELU", "resize/ADD/float/requirements"}, 1);
  EXPECT_EQ(report.CountOutcomes(Outcome::kCrashed), 2U);
  EXPECT_GT(report.CountOutcomes(Outcome::kSkipped), 0U);
  EXPECT_EQ(report.results.back().outcome, Outcome::kPassed);
}

TEST(Conform, ReproducesFailureWithSingleCheck) {
  const Report full_report =
      RunSuiteWithSwitches("ignores-bias", {"resize/CONV_2D", "resize/FULLY_CONNECTED/quantized"});
  const CheckResult& failure = full_report.results[full_report.results.size() - 7];
  const CheckResult alone = RunSuiteWithSwitches("ignores-bias", {failure.id}).results.back();
  ASSERT_EQ(failure.outcome, Outcome::kFailed);
  EXPECT_EQ(std::tie(alone.detail, alone.graph, alone.shapes), std::tie(failure.detail, failure.graph, failure.shapes));
}

TEST(Conform, IdsAreDistinct) {
  std::set<std::string> ids;
  for (const Check& check : GetAllChecks()) EXPECT_TRUE(ids.insert(check.id).second) << check.id;
}

// A size at which a graph is invalid only counts as declined, so a mistake in a row would go unnoticed.
TEST(Conform, EveryCaseIsValidAtDefaultSizes) {
  std::vector<std::span<const Case>> case_lists(std::from_range, GetAllCases());
  case_lists.push_back(GetUpdateCases());
  for (const std::span<const Case> cases : case_lists) {
    for (const Case& each : cases) {
      const PreparedTestGraph test_graph({each.graph_text, each.encoding});
      for (const SymbolValues& symbol_values : kDefaultSizes) {
        const Status evaluated = ReferenceEvaluation(test_graph, symbol_values, 1).Evaluate();
        EXPECT_TRUE(evaluated.ok()) << each.graph_text << ": " << evaluated.error().message;
      }
    }
  }
}

TEST(Conform, DocumentsEveryRuleAndOperator) {
  const std::string abi = ReadManualPage("plugin-abi.md");
  const std::string suite = ReadManualPage("conformance.md");
  for (const RuleText& rule : kRules)
    EXPECT_TRUE(abi.contains(fmt::format("**{} {}.**", rule.number, rule.summary))) << rule.number;
  for (const auto& [name, def] : OpTable::Builtins().all()) {
    if (def.effects == Effects::kControl) continue;
    const std::string quoted = fmt::format("`{}`", name);
    EXPECT_TRUE(abi.contains(quoted)) << name << " is not described";
    const bool has_case = std::ranges::contains(GetOperatorCases(), name, &Case::op);
    EXPECT_TRUE(has_case || suite.contains(quoted)) << name << " has no row, and is not listed as untried";
  }
}

}  // namespace
}  // namespace tenon::conform
