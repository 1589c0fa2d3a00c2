#include "tools/conform/worker.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <tuple>

#include "tools/conform/checks/check_context.h"
#include "tools/conform/harness/progress_state.h"
#include "tools/conform/harness/resource_usage.h"

namespace tenon::conform {
namespace {

void PrepareProcess() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core_files = {};
  setrlimit(RLIMIT_CORE, &no_core_files);
  dup2(STDERR_FILENO, STDOUT_FILENO);  // Keeps the plugin's output out of the report.
  InstallFaultHandler();
  SetHeapPoisoning(true);
  // Large blocks are kept, since fetching their pages again would take much of the suite's time.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
  // A forked process has its parent's address layout. Occupying the plugin's previous address forces it to load
  // elsewhere.
  if (const SharedProgressState& progress = SharedProgressState::GetCurrent(); progress.is_restarted) {
    const uintptr_t page = progress.plugin_address & -static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
    std::ignore = mmap(reinterpret_cast<void*>(page), 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
}

// Returns false if the check must restart in a new process.
bool RunCheck(const Check& check, CheckContext& check_context, SharedProgressState& progress) {
  SharedProgressState::Entry& entry = progress.entry(progress.check_index);
  const auto start = std::chrono::steady_clock::now();
  CheckOutcome outcome;
  try {
    check_context.BeginCheck(check.id);
    check.run(check_context);
  } catch (const RestartRequest&) {
    progress.is_restart_requested = true;
    return false;
  } catch (const CheckOutcome& thrown) {
    outcome = thrown;
  } catch (const std::exception& failure) {
    outcome = MakeRuleViolation(std::nullopt, "the check could not run: {}", failure.what());
  }
  entry.outcome = outcome.kind;
  entry.rule = outcome.rule;
  entry.detail.Set(outcome.detail);
  entry.seconds = std::chrono::duration<float>(std::chrono::steady_clock::now() - start).count();
  // A lost device, a leak or a corrupted heap must not affect the next check.
  const bool is_process_intact =
      outcome.kind != Outcome::kCrashed && outcome.rule != Rule::kLeaks && outcome.rule != Rule::kBounds;
  // Leaks accumulated over thousands of checks must not exhaust memory.
  const bool exceeds_heap_limit = progress.check_index % 64 == 0 && GetHeapBytes() > 1 << 30;
  const bool can_continue =
      is_process_intact && !exceeds_heap_limit && (progress.check_index > 0 || outcome.kind == Outcome::kPassed);
  progress.Advance();
  if (!can_continue) progress.ExitWorker();
  return true;
}

}  // namespace

void RunWorker(const Settings& settings, std::span<const Check* const> checks) noexcept {
  PrepareProcess();
  SharedProgressState& progress = SharedProgressState::GetCurrent();
  {
    CheckContext check_context(settings);
    while (progress.check_index < checks.size()) {
      if (progress.entry(progress.check_index).outcome == Outcome::kSkipped) {
        progress.Advance();
      } else if (!RunCheck(*checks[progress.check_index], check_context, progress)) {
        break;
      }
    }
    if (!progress.is_restart_requested) progress.ExitWorker();  // No check remains to attribute a crash at exit to.
  }
  progress.RecordCall("exit");
  std::exit(0);
}

}  // namespace tenon::conform
