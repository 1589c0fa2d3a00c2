// Copies of the probe plugin, in a directory that is also the test's TENON_PLUGIN_PATH and its user's cache.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/support/test_graph.h"

namespace tenon::testing {

// An ABI call's name, with segfault, abort, kill, exit, hang, corrupt_socket, block (until the script changes) or
// change_float_control; or name, kind, device_flags, driver, loads_drivers, fences, cost (its five values), abi_major,
// abi_minor, table_size, device_size or cache_size, with a value.
using Script = std::map<std::string, std::string>;

class Probe {
 public:
  Probe(const std::filesystem::path& file, const Script& script);

  // Takes effect at once, in every process.
  void SetScript(const Script& script) const;
  // The ID of the calling process, for each logged `call`.
  std::vector<pid_t> GetCallerIds(std::string_view call) const;
  size_t CountCalls(std::string_view call) const { return GetCallerIds(call).size(); }
  size_t CountCallsInThisProcess(std::string_view call) const;

  const std::string path;
};

class ProbeTest : public ::testing::Test {
 protected:
  ProbeTest();
  ~ProbeTest() override;

  // Files are named in the order that they are added.
  Probe AddProbe(const Script& script = {});
  // The options append each event to `events`.
  Options MakeOptions(std::vector<std::string> accelerators);
  ::testing::AssertionResult HasEvent(std::string_view part) const;

  std::filesystem::path directory;
  std::vector<std::string> events;

 private:
  int probe_count_ = 0;
};

// One FULLY_CONNECTED from [n,2] to [n,1], which computes `weight` times the first column, plus the second.
Model MakeWeightedModel(float weight = 10);
// Runs it on rows of {1,2}, and checks the result.
void ExpectWeightedRuns(Session& session, int rows = 1, float weight = 10);

// Runs `body` in a fork, as another app. The fork fails if an expectation there does.
pid_t StartApp(const std::function<void()>& body);
// Returns waitpid's status, so 0 is success.
int WaitForApp(pid_t app);
inline int RunApp(const std::function<void()>& body) { return WaitForApp(StartApp(body)); }

// Polls `predicate`, with a timeout of one minute.
bool WaitUntil(const std::function<bool()>& predicate);

}  // namespace tenon::testing
