#include "core/api/python/interrupt.h"

#include <pthread.h>

#include <algorithm>
#include <ctime>

#include "core/api/python/bindings.h"

namespace tenon::python {
namespace {

constexpr std::chrono::nanoseconds kMinPollInterval = std::chrono::milliseconds(10);
constexpr std::chrono::nanoseconds kMaxPollInterval = std::chrono::milliseconds(250);

pthread_t main_thread;
int fork_count = 0;

// Several times faster than steady_clock, which matters in a loop of small nodes.
std::chrono::nanoseconds ReadCoarseClock() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

void RecordMainThread() {
  main_thread = nb::cast<pthread_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    main_thread = pthread_self();
    ++fork_count;
  });
}

int GetForkCount() { return fork_count; }

InterruptPoller::InterruptPoller()
    : is_main_thread_(pthread_equal(pthread_self(), main_thread) != 0),
      next_poll_time_(ReadCoarseClock() + kMinPollInterval) {}

bool InterruptPoller::Poll() {
  if (!is_main_thread_ || ReadCoarseClock() < next_poll_time_) return false;
  const auto start_time = std::chrono::steady_clock::now();
  CallWithGil([&] {
    // Waiting for a contended GIL should take at most 2% of the run.
    const std::chrono::nanoseconds wait_time = std::chrono::steady_clock::now() - start_time;
    next_poll_time_ = ReadCoarseClock() + std::clamp(50 * wait_time, kMinPollInterval, kMaxPollInterval);
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      nb::module_::import_("tenon._error").attr("raise_if_task_cancelled")();
    } catch (const std::exception&) {
      exception_ = std::current_exception();
    }
  });
  return exception_ != nullptr;
}

void InterruptPoller::RethrowException() const {
  if (exception_) std::rethrow_exception(exception_);
}

}  // namespace tenon::python
