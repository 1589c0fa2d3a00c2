// Parses the arguments of the `tenon` command, runs a subcommand, and converts its status to an exit code.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "tenon/result.h"

namespace CLI {
class App;
}

namespace tenon::cli {

// Keeps CLI11, which is slow to compile, in one file. Targets must live as long as the Action.
class Arguments {
 public:
  Arguments(CLI::App& app, std::string heading) : app_(app), heading_(std::move(heading)) {}

  // For arguments that --help lists under a heading of their own.
  Arguments WithHeading(std::string heading) const { return {app_, std::move(heading)}; }

  void AddPositional(const std::string& name, const std::string& help, std::string& target);
  void AddSwitch(const std::string& flag, const std::string& help, bool& target);
  void AddValue(const std::string& flag, const std::string& value, const std::string& help, std::string& target);
  void AddValue(const std::string& flag, const std::string& value, const std::string& help, uint64_t& target);
  // Calls `read` for each use of the flag; its failure is a usage error. With an empty `value`, it gets "true" or
  // "false".
  void AddRepeatable(const std::string& flag, const std::string& value, const std::string& help,
                     std::function<Status(std::string_view)> read);
  void MakeExclusive(const std::string& flag, const std::string& other);

 private:
  CLI::App& app_;
  std::string heading_;
};

// A failure is printed, and the exit code is 1.
using Action = std::function<Status()>;

struct Subcommand {
  const char* name;
  const char* summary;
  // Declares the arguments, and returns what to do once they are parsed. If null, --help only lists the subcommand.
  Action (*declare)(Arguments);
};

// Both `tenon` and `tenon-conform` show it.
inline constexpr char kConformSummary[] = "Test whether a plugin keeps the rules of the ABI";

// These return the process's exit code.
int RunCommandLine(int argc, char** argv, std::span<const Subcommand> subcommands);
int ReportFailure(const Error& error);

}  // namespace tenon::cli
