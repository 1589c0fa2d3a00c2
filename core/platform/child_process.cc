#include "core/platform/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <condition_variable>
#include <csignal>
#include <cstring>
#include <mutex>
#include <optional>
#include <thread>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/platform/shared_library.h"

namespace tenon {
namespace {

// The child gets none of the app's files or signal settings. It has a process group of its own, so that a Ctrl-C
// which the app handles does not end it, and so that its descendants can be killed with it.
Result<pid_t> SpawnPluginHost(int control) {
  std::string program = GetOwnPluginDirectory() + "/tenon-plugin-host";
  std::string app = std::to_string(getpid());
  char* const arguments[] = {program.data(), app.data(), nullptr};

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, control, kControlSocket);
  posix_spawn_file_actions_addclosefrom_np(&files, kControlSocket + 1);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t settings;
  posix_spawnattr_init(&settings);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&settings, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&settings, &signals);
  posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  pid_t child = 0;
  const int error_number = posix_spawn(&child, program.c_str(), &files, &settings, arguments, environ);
  posix_spawnattr_destroy(&settings);
  posix_spawn_file_actions_destroy(&files);
  if (error_number == 0) return child;
  return MakeError(ErrorCode::kNotFound,
                   "cannot start {}, which runs isolated plugins: {}. Install it with Tenon's library.",
                   QuoteText(program), GetSystemErrorText(error_number));
}

std::string DescribeTermination(const siginfo_t& end) {
  if (end.si_pid == 0) return "ended";  // The app reaps its children itself.
  if (end.si_code == CLD_EXITED) return fmt::format("exited with status {}", end.si_status);
  const char* name = sigabbrev_np(end.si_status);
  return fmt::format("was ended by signal {}", name ? std::string("SIG") + name : std::to_string(end.si_status));
}

}  // namespace

struct ChildProcess::State {
  // The kernel kills the child when the thread that started it ends. This thread lasts until the child or the app does.
  void SpawnAndMonitor(int control) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    const Result<pid_t> spawned = SpawnPluginHost(control);
    std::unique_lock lock(mutex);
    child = spawned;
    changed.notify_all();
    if (!spawned.ok()) return;

    lock.unlock();
    siginfo_t end = {};
    // It is not reaped yet, so that its PID cannot be reused while Stop may still use it.
    while (waitid(P_PID, *spawned, &end, WEXITED | WNOWAIT) != 0 && errno == EINTR) continue;
    lock.lock();
    if (end.si_pid != 0) {
      kill(-*spawned, SIGKILL);
      waitpid(*spawned, nullptr, 0);
    }
    termination = DescribeTermination(end);
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::optional<Result<pid_t>> child;
  std::optional<std::string> termination;
};

ChildProcess::~ChildProcess() {
  if (state_ && is_owned_by_this_process()) Stop();
}

Status ChildProcess::Start(const FileDescriptor& control) {
  const auto state = std::make_shared<State>();
  try {
    std::thread(&State::SpawnAndMonitor, state, control.get()).detach();
  } catch (const std::system_error& failure) {
    return MakeError(ErrorCode::kOutOfMemory, "cannot start a thread to watch a plugin's process: {}", failure.what());
  }
  std::unique_lock lock(state->mutex);
  state->changed.wait(lock, [&] { return state->child.has_value(); });
  TENON_TRY(*state->child);
  state_ = state;
  return {};
}

bool ChildProcess::has_ended() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->termination.has_value();
}

std::string ChildProcess::Stop() const {
  // A process that is stuck in a driver cannot be killed, and must not block the app.
  constexpr auto kKillTimeout = std::chrono::seconds(5);
  std::unique_lock lock(state_->mutex);
  if (!state_->termination) kill(**state_->child, SIGKILL);
  state_->changed.wait_for(lock, kKillTimeout, [&] { return state_->termination.has_value(); });
  return state_->termination.value_or("cannot be stopped");
}

}  // namespace tenon
