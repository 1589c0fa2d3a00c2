// The `tenon` command. It uses only libtenon's public API.
#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "tenon/c_api.h"
#include "tools/cli/commands/commands.h"

namespace tenon::cli {
namespace {

constexpr Subcommand kSubcommands[] = {
    {"inspect", "Show a model's inputs and outputs, without running it", DeclareInspectCommand},
    {"plan", "Show where each node would run, and why", DeclarePlanCommand},
    {"run", "Run a model once", DeclareRunCommand},
    {"bench", "Time a model", DeclareBenchCommand},
    {"tune", "Find the fastest accelerators for a model, and save a profile", DeclareTuneCommand},
    {"plugins", "List the plugins and their devices", DeclarePluginsCommand},
    {"conform", kConformSummary, nullptr},
};

// Replaces this process with tenon-conform, which is installed beside libtenon. Returns only on failure.
Error ExecuteConformProgram(char** argv) {
  Dl_info library = {.dli_fname = ""};
  dladdr(reinterpret_cast<void*>(&tenon_version), &library);
  std::error_code ignored;
  std::string path = std::filesystem::canonical(library.dli_fname, ignored).parent_path() / "tenon-conform";
  argv[0] = path.data();  // The program finds its plugins relative to this.
  execv(path.c_str(), argv);
  const std::string reason = std::generic_category().message(errno);
  return MakeError(ErrorCode::kNotFound, "cannot start {}: {}. Install it with Tenon's library.", QuoteText(path),
                   reason);
}

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) {
  using namespace tenon::cli;
  if (argc > 1 && std::string_view(argv[1]) == "conform") return ReportFailure(ExecuteConformProgram(argv));
  return RunCommandLine(argc, argv, kSubcommands);
}
