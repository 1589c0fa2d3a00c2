// The state passed to each check: the plugin, devices cached across checks, and a per-check random generator.
#pragma once

#include "tools/conform/checks/case_groups.h"
#include "tools/conform/conform.h"
#include "tools/conform/harness/instance_runner.h"

namespace tenon::conform {

struct RestartRequest {};

class CheckContext : NonCopyable {
 public:
  explicit CheckContext(const Settings& settings) : settings(settings) {}

  void BeginCheck(std::string_view id);

  // The device configuration from the command line. The first call loads the plugin.
  const DeviceSetup& setup();
  const Device& device() {
    return GetOrOpenDevice("default", [](DeviceSetup&) {});
  }
  // Opens a device with the configuration as modified by `adjust`, and caches it under `name`.
  const Device& GetOrOpenDevice(const std::string& name, const std::function<void(DeviceSetup&)>& adjust);

  GraphSpec MakeGraphSpec(const std::string& graph_text, const Encoding& encoding);
  GraphSpec MakeGraphSpec(const Case& each) { return MakeGraphSpec(each.graph_text, *each.encoding); }
  // Selects a graph that the device accepts and can run at kDefaultSize. Prefers resizable graphs with several symbols.
  GraphSpec SelectGraph(const CaseGroup& group);

  // The first call ends the worker and restarts the check in a new process, where it returns the result of
  // `make_payload`.
  std::vector<std::byte> RestartInNewProcess(const std::function<std::vector<std::byte>()>& make_payload = {});
  // Declines the check unless ScopedMemoryLimit applies to the plugin.
  void RequireMemoryLimit() const;

  const Settings& settings;
  Random random{0};

 private:
  struct SupportResult {
    std::optional<std::string> unsupported_reason;
    SizeAdjustment adjustment;
  };
  const SupportResult& QuerySupport(const Case& each, bool is_static);

  std::optional<DeviceSetup> setup_;
  std::map<std::string, std::optional<Device>> devices_;
  std::map<std::pair<const Case*, bool>, SupportResult> support_cache_;
};

// Increases `symbols` until the largest tensor has `element_count` elements, or they reach `max_extent`.
SymbolValues FindSizeForElementCount(const PreparedTestGraph& test_graph, int64_t element_count,
                                     std::string_view symbols = "nhw", int64_t max_extent = 1 << 30);

// Runs the tasks concurrently, one per thread. Rethrows a CheckOutcome from any of them.
void RunOnThreads(std::initializer_list<std::function<void()>> tasks);

}  // namespace tenon::conform
