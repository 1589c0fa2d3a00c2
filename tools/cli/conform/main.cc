// tenon-conform, which `tenon conform` executes with the same arguments: runs the conformance suite on a plugin.
#include <unistd.h>

#include "core/base/errors.h"
#include "core/base/output_file.h"
#include "core/base/text.h"
#include "tenon/option_table.h"
#include "tools/cli/command_line/command_line.h"
#include "tools/cli/conform/report.h"
#include "tools/conform/conform.h"

namespace tenon::cli {
namespace {

struct Request {
  conform::Settings settings;
  bool json = false;
  bool list = false;
  std::string junit;
};

Status PrintCheckList(const conform::Settings& settings) {
  TENON_ASSIGN(const std::vector<conform::CheckResult> checks, conform::ListChecks(settings));
  for (const conform::CheckResult& check : checks)
    fmt::print("{}  {}\n", conform::GetRuleText(check.rule).number, check.id);
  return {};
}

Status RunConformance(const Request& request) {
  if (request.list) return PrintCheckList(request.settings);
  if (request.settings.timeout_seconds == 0) return MakeInvalidInputError("--timeout must be 1 or more");
  if (!request.junit.empty()) TENON_TRY(CheckOutputPath(request.junit, "a report", RecognizePrefix(kJunitPrefix)));

  const bool shows_progress = isatty(STDERR_FILENO) != 0;
  TENON_ASSIGN(const conform::Report report,
               conform::RunSuite(request.settings, shows_progress ? DrawProgress : nullptr));
  if (request.json) {
    fmt::print("{}\n", FormatConformanceJson(request.settings, report));
  } else {
    PrintConformance(request.settings, report);
  }
  std::fflush(stdout);
  if (!request.junit.empty())
    TENON_TRY(WriteOutputFile(request.junit, {FormatConformanceJunit(request.settings, report)}));
  return report.GetStatus();
}

Action DeclareConformCommand(Arguments arguments) {
  const auto request = std::make_shared<Request>();
  conform::Settings& settings = request->settings;
  arguments.AddPositional("PLUGIN", "A plugin's name or path. Add :N for its device N", settings.plugin);
  arguments.AddRepeatable("--filter", "PATTERN",
                          "Only the checks with these parts in their ids, as in CONV_2D or 'resize/*/empty'",
                          [&settings](std::string_view pattern) {
                            settings.filters.emplace_back(pattern);
                            return Status();
                          });
  arguments.AddValue("--seed", "N", "Chooses the data, the weights and the random graphs. Default: 1", settings.seed);
  arguments.AddRepeatable("--option", "KEY=VALUE", "An option for the plugin",
                          [&settings](std::string_view option) -> Status {
                            const size_t equals = option.find('=');
                            if (equals == std::string_view::npos)
                              return MakeInvalidInputError("expected KEY=VALUE, not {}", QuoteText(option));
                            settings.options[std::string(option.substr(0, equals))] = option.substr(equals + 1);
                            return {};
                          });
  arguments.AddRepeatable("--precision", "NAME", "exact, default or reduced",
                          [&settings](std::string_view name) -> Status {
                            TENON_ASSIGN(settings.precision, ParsePrecision(name));
                            return {};
                          });
  arguments.AddValue("--timeout", "SECONDS", "Timeout of one call; four times that for a compile. Default: 20",
                     settings.timeout_seconds);
  arguments.AddSwitch("--isolate", "Test the plugin as an app that isolates it would use it", settings.isolate);
  arguments.AddSwitch("--list", "Print the rule and the id of each check, and run none", request->list);
  arguments.AddSwitch("--json", "Print JSON", request->json);
  arguments.AddValue("--junit", "FILE", "Also write the results as JUnit XML", request->junit);
  return [request] { return RunConformance(*request); };
}

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) {
  using namespace tenon::cli;
  constexpr Subcommand kSubcommands[] = {{"conform", kConformSummary, DeclareConformCommand}};
  return RunCommandLine(argc, argv, kSubcommands);
}
