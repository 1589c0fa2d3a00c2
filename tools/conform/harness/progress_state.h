// Shared memory between the worker process, which runs the plugin, and its supervisor. It survives a worker crash.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <string_view>

#include "tools/conform/check_outcome.h"

namespace tenon::conform {

// Truncates text that does not fit.
template <size_t kSize>
class FixedText {
 public:
  void Set(std::string_view text) { characters_[text.copy(characters_.data(), kSize - 1)] = '\0'; }
  const char* c_str() const { return characters_.data(); }
  std::string_view view() const { return {characters_.data(), strnlen(characters_.data(), kSize)}; }

 private:
  std::array<char, kSize> characters_;
};

// Zero-initialized by mmap.
struct SharedProgressState {
  // The result of one check. `graph` and `shapes` are updated while it runs.
  struct Entry {
    Outcome outcome;
    std::optional<Rule> rule;
    float seconds;
    FixedText<1000> detail;
    FixedText<2400> graph;
    FixedText<600> shapes;
  };

  // Shared with child processes forked later. Unmaps the previous instance.
  static SharedProgressState& Create(size_t check_count);
  static SharedProgressState& GetCurrent();

  Entry& entry(size_t check) { return reinterpret_cast<Entry*>(this + 1)[check]; }
  int CountViolations(Rule rule);  // Among the completed checks.
  // Moves to the next check.
  void Advance();
  // Exits, and sets `has_exited` so that the supervisor can distinguish this from an exit by the plugin.
  [[noreturn]] void ExitWorker();
  // These may be called on any thread.
  void RecordCall(std::string_view name);  // An empty name records the end of a call.
  void RecordGraph(std::string_view graph);
  void RecordShapes(std::string_view shapes);

  std::atomic<size_t> check_index;  // The number of completed checks.
  std::atomic<uint64_t> heartbeat;  // Changes when a call begins or ends.
  FixedText<32> call;               // The most recently started call. Empty when none is in progress.
  FixedText<300> device;
  uintptr_t plugin_address;
  bool has_exited;

  // A check that requests a restart runs again in a new process, and receives `restart_payload`.
  bool is_restart_requested;
  bool is_restarted;
  size_t restart_payload_size;
  std::array<std::byte, size_t{64} << 20> restart_payload;
};

}  // namespace tenon::conform
