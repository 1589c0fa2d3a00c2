#include "tools/cli/command_line/command_line.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <map>

#include "core/base/errors.h"
#include "tools/cli/text/table.h"

namespace tenon::cli {

void Arguments::AddPositional(const std::string& name, const std::string& help, std::string& target) {
  app_.add_option(name, target, help)->required()->type_name("");
}

void Arguments::AddSwitch(const std::string& flag, const std::string& help, bool& target) {
  app_.add_flag(flag, target, help)->group(heading_);
}

void Arguments::AddValue(const std::string& flag, const std::string& value, const std::string& help,
                         std::string& target) {
  app_.add_option(flag, target, help)->type_name(value)->group(heading_);
}

void Arguments::AddValue(const std::string& flag, const std::string& value, const std::string& help, uint64_t& target) {
  app_.add_option(flag, target, help)->type_name(value)->group(heading_)->check(CLI::TypeValidator<uint32_t>(""));
}

void Arguments::AddRepeatable(const std::string& flag, const std::string& value, const std::string& help,
                              std::function<Status(std::string_view)> read) {
  CLI::Option* option = value.empty() ? app_.add_flag(flag, help) : app_.add_option(flag)->description(help);
  option->type_name(value)->group(heading_)->take_all()->each([flag, read = std::move(read)](const std::string& text) {
    if (const Status status = read(text); !status.ok()) throw CLI::ValidationError(status.error().message);
  });
}

void Arguments::MakeExclusive(const std::string& flag, const std::string& other) {
  app_.get_option(flag)->excludes(other);
}

namespace {

enum ExitCode : uint8_t { kSuccess, kFailure, kUsageError };

ExitCode PrintError(ExitCode code, std::string_view message) {
  fmt::print(stderr, "tenon: {}\n", EscapeForTerminal(message, Lines::kMany));
  return code;
}

ExitCode ParseAndRun(int argc, char** argv, std::span<const Subcommand> subcommands) {
  CLI::App app("Runs .tflite and .circle models whose shapes change.", "tenon");
  app.set_version_flag("--version", "tenon " TENON_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(42);
  std::map<const CLI::App*, Action> actions;
  for (const Subcommand& subcommand : subcommands) {
    CLI::App* parser = app.add_subcommand(subcommand.name, subcommand.summary);
    if (subcommand.declare != nullptr) actions[parser] = subcommand.declare(Arguments(*parser, "Options"));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    return PrintError(kUsageError, fmt::format("{}\nRun with --help for the usage.", error.what()));
  }
  if (app.get_subcommands().empty() || !actions.contains(app.get_subcommands().front())) {
    return PrintError(kUsageError, "name a subcommand.\n" + app.help());
  }

  const Status status = actions.at(app.get_subcommands().front())();
  if (!status.ok()) return PrintError(kFailure, status.error().message);
  return std::fflush(stdout) == 0 ? kSuccess : PrintError(kFailure, "cannot write to standard output");
}

}  // namespace

int ReportFailure(const Error& error) { return PrintError(kFailure, error.message); }

int RunCommandLine(int argc, char** argv, std::span<const Subcommand> subcommands) {
  std::signal(SIGXFSZ, SIG_IGN);  // A driver's write past `ulimit -f` then fails, instead of killing the command.
  try {
    return ParseAndRun(argc, argv, subcommands);
  } catch (const std::bad_alloc&) {
    return PrintError(kFailure, "out of memory");
  } catch (const std::system_error& error) {  // From printing to a full disk.
    return PrintError(kFailure, error.what());
  }
}

}  // namespace tenon::cli
