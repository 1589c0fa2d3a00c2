// The cancellation state of one session's current run.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "tenon/result.h"

namespace tenon {

class CancelSignal {
 public:
  // Thread-safe and async-signal-safe.
  void Cancel() { is_cancelled_.store(true, std::memory_order_relaxed); }

  // Precedes each run. `should_cancel` (nullable) must outlive the run, and is called only on the current thread.
  void Reset(const std::function<bool()>* should_cancel = nullptr) {
    is_cancelled_.store(false, std::memory_order_relaxed);
    should_cancel_ = should_cancel;
    if (should_cancel) callback_thread_ = std::this_thread::get_id();
  }

  // Returns whether the run has been cancelled. Any thread may call it during the run.
  bool Poll() {
    if (should_cancel_ && std::this_thread::get_id() == callback_thread_ && !is_cancelled() && (*should_cancel_)()) {
      Cancel();
    }
    return is_cancelled();
  }

  // As Poll, but returns the error kCancelled.
  Status Check() { return Poll() ? Error{ErrorCode::kCancelled, "the run was cancelled"} : Status(); }

 private:
  bool is_cancelled() const { return is_cancelled_.load(std::memory_order_relaxed); }

  std::atomic<bool> is_cancelled_ = false;
  const std::function<bool()>* should_cancel_ = nullptr;
  std::thread::id callback_thread_;
};

}  // namespace tenon
