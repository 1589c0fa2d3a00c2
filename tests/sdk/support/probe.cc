#include "tests/sdk/support/probe.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "core/base/text.h"

namespace tenon::testing {

namespace fs = std::filesystem;

Probe::Probe(const fs::path& file, const Script& script) : path(file) {
  fs::copy_file(PROBE_PLUGIN, file);
  SetScript(script);
}

void Probe::SetScript(const Script& script) const {
  std::ofstream file(path + ".script");
  for (const auto& [key, value] : script) file << key << "=" << value << "\n";
}

std::vector<pid_t> Probe::GetCallerIds(std::string_view call) const {
  std::vector<pid_t> callers;
  std::ifstream log(path + ".log");
  std::string logged;
  for (pid_t process = 0; log >> logged >> process;) {
    if (logged == call) callers.push_back(process);
  }
  return callers;
}

size_t Probe::CountCallsInThisProcess(std::string_view call) const {
  return std::ranges::count(GetCallerIds(call), getpid());
}

ProbeTest::ProbeTest() {
  std::string name = fs::temp_directory_path() / "tenon-test-XXXXXX";
  directory = fs::canonical(mkdtemp(name.data()));
  setenv("TENON_PLUGIN_PATH", directory.c_str(), 1);
  setenv("XDG_CACHE_HOME", directory.c_str(), 1);
  // The machine's own OpenCL devices would have a say in what `auto` does.
  setenv("OCL_ICD_VENDORS", (directory / "none").c_str(), 1);
  const rlimit no_dumps = {};
  setrlimit(RLIMIT_CORE, &no_dumps);
}

ProbeTest::~ProbeTest() { fs::remove_all(directory); }

Probe ProbeTest::AddProbe(const Script& script) {
  return {directory / fmt::format("{:03}.so", probe_count_++), script};
}

Options ProbeTest::MakeOptions(std::vector<std::string> accelerators) {
  Options options = MakeTestOptions(std::move(accelerators));
  options.on_event = [this](const Event& event) { events.push_back(event.message); };
  return options;
}

::testing::AssertionResult ProbeTest::HasEvent(std::string_view part) const {
  const std::string all = Join(events, "\n");
  return ::testing::AssertionResult(all.contains(part)) << "the events are: " << all;
}

Model MakeWeightedModel(float weight) {
  TestGraph g;
  const TensorId weights = g.Constant(fmt::format("f32[1,2]{{{},1}}", weight));
  return g.Build({g.Op("FULLY_CONNECTED", {g.Input("f32[n,2]"), weights, kNoTensor})});
}

void ExpectWeightedRuns(Session& session, int rows, float weight) {
  const auto repeated = [&](int columns, const std::string& row) {
    return fmt::format("f32[{},{}]{{{}}}", rows, columns, Join(std::vector(rows, row), ","));
  };
  ValueOrThrow(RunWithInputs(session, {repeated(2, "1,2")}));
  ExpectOutputs(session, {repeated(1, std::to_string(weight + 2))});
}

pid_t StartApp(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t app = fork();
  if (app != 0) return app;
  EXPECT_NO_THROW(body());
  std::fflush(nullptr);
  _exit(::testing::Test::HasFailure() ? 1 : 0);
}

int WaitForApp(pid_t app) {
  int status = -1;
  waitpid(app, &status, 0);
  return status;
}

bool WaitUntil(const std::function<bool()>& predicate) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!predicate() && std::chrono::steady_clock::now() < limit)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return predicate();
}

}  // namespace tenon::testing
