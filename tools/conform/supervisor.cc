#include "tools/conform/supervisor.h"

#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "core/base/errors.h"
#include "core/platform/file_descriptor.h"
#include "tools/conform/harness/progress_state.h"
#include "tools/conform/worker.h"

namespace tenon::conform {
namespace {

using Seconds = std::chrono::duration<double>;

// After `max_count` hangs among checks that share an id component, the remaining such checks are skipped.
struct HangLimit {
  size_t component;
  int max_count;
};
constexpr size_t kNoComponent = 99;  // Out of range, so it matches every check.
constexpr HangLimit kHangLimits[] = {{1, 2}, {0, 3}, {kNoComponent, 12}};

class Supervisor {
 public:
  Supervisor(const Settings& settings, std::span<const Check* const> checks,
             const std::function<void(const Report&, size_t)>& on_progress)
      : settings_(settings),
        checks_(checks),
        on_progress_(on_progress),
        progress_(SharedProgressState::Create(checks.size())) {}

  Result<Report> Run() {
    std::signal(SIGCHLD, SIG_DFL);  // If SIGCHLD were inherited as ignored, waitpid would return no status.
    while (progress_.check_index < checks_.size()) {
      std::fflush(nullptr);
      const pid_t worker = fork();
      if (worker < 0) return MakeError(ErrorCode::kInternal, "cannot start a process: {}", GetSystemErrorText());
      if (worker == 0) RunWorker(settings_, checks_);
      MonitorWorker(worker);
      CollectResults();
      if (!report_.results.empty() && report_.results[0].outcome != Outcome::kPassed) break;
    }
    report_.device = progress_.device.view();
    return std::move(report_);
  }

 private:
  void MonitorWorker(pid_t worker) {
    constexpr Seconds kMaxPollInterval(0.05);
    uint64_t heartbeat = progress_.heartbeat;
    Seconds idle_time(0);  // Sums poll intervals, so that a system suspend is not reported as a hang.
    Seconds poll_interval(0.0005);
    int status = 0;
    while (waitpid(worker, &status, WNOHANG) == 0) {
      std::this_thread::sleep_for(poll_interval);
      if (std::exchange(heartbeat, progress_.heartbeat.load()) == progress_.heartbeat) {
        idle_time += poll_interval;
      } else {
        max_idle_time_ = std::max(max_idle_time_, std::exchange(idle_time, {}));
      }
      poll_interval = std::min(poll_interval * 1.2, kMaxPollInterval);
      CollectResults();
      if (idle_time < GetCallTimeout()) continue;
      kill(worker, SIGKILL);
      waitpid(worker, &status, 0);
      return RecordHang(idle_time);
    }
    const bool is_clean = WIFEXITED(status) && WEXITSTATUS(status) == 0;
    if (is_clean && progress_.is_restart_requested && progress_.call.view() == "exit") {
      progress_.is_restart_requested = false;
      progress_.is_restarted = true;
    } else if (!std::exchange(progress_.has_exited, false)) {
      RecordCrash(WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                      : fmt::format("exit with status {}", WEXITSTATUS(status)));
    }
  }

  // After the first hang the plugin has already failed, so later calls get a shorter timeout.
  Seconds GetCallTimeout() const {
    const std::string_view call = progress_.call.view();
    const bool may_build = call.empty() || call == "open_device" || call == "compile" || call == "load";
    const Seconds full_timeout(static_cast<double>(settings_.timeout_seconds * (may_build ? 4 : 1)));
    return hang_counts_.empty() ? full_timeout : std::min(full_timeout, Seconds(1) + 4 * max_idle_time_);
  }

  void RecordHang(Seconds idle_time) {
    if (progress_.check_index == checks_.size()) return;
    const std::string_view id = checks_[progress_.check_index]->id;
    RecordCrash(fmt::format("timed out after {:.0f} s", idle_time.count()));
    for (const auto& [component, max_count] : kHangLimits) {
      if (++hang_counts_[{component, GetIdComponent(id, component)}] < max_count) continue;
      for (size_t i = progress_.check_index; i < checks_.size(); ++i) {
        if (GetIdComponent(checks_[i]->id, component) != GetIdComponent(id, component)) continue;
        progress_.entry(i).outcome = Outcome::kSkipped;
        progress_.entry(i).detail.Set("similar checks have hung");
      }
    }
  }

  void RecordCrash(std::string_view cause) {
    if (progress_.check_index == checks_.size()) return;
    SharedProgressState::Entry& entry = progress_.entry(progress_.check_index);
    const std::string_view call = progress_.call.view();
    entry.detail.Set(fmt::format("{} {}{}{}", cause, call.empty() ? "between calls" : fmt::format("in {}", call),
                                 entry.rule ? ": " : "", entry.rule ? entry.detail.view() : ""));
    entry.outcome = Outcome::kCrashed;
    entry.rule = entry.rule.value_or(Rule::kReturns);
    progress_.call.Set("");
    progress_.Advance();
  }

  void CollectResults() {
    for (size_t i = report_.results.size(); i < progress_.check_index; ++i) {
      const SharedProgressState::Entry& entry = progress_.entry(i);
      CheckResult& result = report_.results.emplace_back(CheckResult{
          checks_[i]->id, entry.rule.value_or(checks_[i]->rule), entry.outcome, std::string(entry.detail.view())});
      result.seconds = entry.seconds;
      if (!IsFailure(entry.outcome)) continue;
      result.graph = entry.graph.view();
      result.shapes = entry.shapes.view();
    }
    if (on_progress_) on_progress_(report_, checks_.size());
  }

  const Settings& settings_;
  std::span<const Check* const> checks_;
  const std::function<void(const Report&, size_t)>& on_progress_;
  SharedProgressState& progress_;
  Report report_;
  Seconds max_idle_time_{0};
  std::map<std::pair<size_t, std::string>, int> hang_counts_;
};

}  // namespace

Result<Report> Supervise(const Settings& settings, std::span<const Check* const> checks,
                         const std::function<void(const Report&, size_t)>& on_progress) {
  return Supervisor(settings, checks, on_progress).Run();
}

}  // namespace tenon::conform
