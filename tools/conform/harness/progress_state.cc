#include "tools/conform/harness/progress_state.h"

#include <sys/mman.h>

#include <mutex>
#include <new>
#include <span>

namespace tenon::conform {
namespace {

SharedProgressState* current_state = nullptr;
std::span<std::byte> mapping;
std::mutex progress_mutex;

}  // namespace

SharedProgressState& SharedProgressState::Create(size_t check_count) {
  // The supervisor trusts this memory, so guard pages protect it from overruns of neighboring mappings.
  constexpr size_t kGuardBytes = 65536;
  if (!mapping.empty()) munmap(mapping.data(), mapping.size());
  mapping = {};
  const size_t bytes = sizeof(SharedProgressState) + check_count * sizeof(Entry);
  void* memory = mmap(nullptr, bytes + 2 * kGuardBytes, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  mapping = {static_cast<std::byte*>(memory), bytes + 2 * kGuardBytes};
  if (mprotect(&mapping[kGuardBytes], bytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  current_state = reinterpret_cast<SharedProgressState*>(&mapping[kGuardBytes]);
  return *current_state;
}

SharedProgressState& SharedProgressState::GetCurrent() { return *current_state; }

int SharedProgressState::CountViolations(Rule rule) {
  return static_cast<int>(std::ranges::count(std::span(&entry(0), check_index), rule, &Entry::rule));
}

void SharedProgressState::Advance() {
  is_restart_requested = is_restarted = false;
  ++check_index;
  ++heartbeat;
}

void SharedProgressState::ExitWorker() {
  has_exited = true;
  std::_Exit(0);
}

void SharedProgressState::RecordCall(std::string_view name) {
  const std::scoped_lock lock(progress_mutex);
  static int in_progress = 0;
  in_progress += name.empty() ? -1 : 1;
  if (!name.empty() || in_progress == 0) call.Set(name);
  ++heartbeat;
}

void SharedProgressState::RecordGraph(std::string_view graph) {
  const std::scoped_lock lock(progress_mutex);
  entry(check_index).graph.Set(graph);
  entry(check_index).shapes.Set("");
}

void SharedProgressState::RecordShapes(std::string_view latest) {
  constexpr size_t kMaxLength = 400;
  constexpr std::string_view kSeparator = " then ";
  const std::scoped_lock lock(progress_mutex);
  FixedText<600>& shapes = entry(check_index).shapes;
  std::string text = fmt::format("{}{}{}", shapes.view(), shapes.view().empty() ? "" : kSeparator, latest);
  if (!shapes.view().empty() && text.size() > kMaxLength)
    text.replace(0, std::min(text.find(kSeparator, text.size() - kMaxLength), text.rfind(kSeparator)), "...");
  shapes.Set(text);
}

}  // namespace tenon::conform
