// Runs Python's signal handlers during a run. Python would otherwise defer them until the run had ended.
#pragma once

#include <chrono>
#include <exception>

namespace tenon::python {

// Call once, when the module is imported.
void RecordMainThread();
// The number of forks between the import of the module and this process. Unlike getpid, it costs no system call.
int GetForkCount();

// For one run, on one thread. It does nothing unless that is the main thread, where Python runs its signal handlers.
class InterruptPoller {
 public:
  InterruptPoller();

  // Runs pending handlers, at a limited rate, and returns true if one raised an exception. Call it without the GIL.
  bool Poll();
  // Throws that exception, if any. Call it with the GIL.
  void RethrowException() const;

 private:
  const bool is_main_thread_;
  std::chrono::nanoseconds next_poll_time_;
  std::exception_ptr exception_;
};

}  // namespace tenon::python
