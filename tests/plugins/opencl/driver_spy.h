// Watches the plugin from the driver's side. This program defines some of OpenCL's functions, so calls pass through it.
#pragma once

#include <CL/cl.h>

#include <atomic>
#include <cstddef>
#include <functional>
#include <future>

namespace tenon::testing {

struct DriverCalls {
  int builds = 0;  // Those from binaries included.
  int correctly_rounded_builds = 0;
  int contexts = 0;
  int sources = 0;
  int allocations = 0;
  int launches = 0;
  size_t uploaded = 0;  // These three count bytes.
  size_t downloaded = 0;
  size_t copied_on_device = 0;
};

DriverCalls CountDriverCalls(const std::function<void()>& action);

// The next kernel launch, or the next allocation, returns this error.
void FailNextLaunch(cl_int error);
void FailNextAllocation(cl_int error);
// The next wait for an event, or the next creation of a queue, returns this error.
void FailNextWait(cl_int error);
void FailNextQueueCreation(cl_int error);

// Keeps the next kernel that is launched, and so all work after it, from starting.
class LaunchBlocker {
 public:
  LaunchBlocker();
  ~LaunchBlocker();

  // Returns once a launch is blocked.
  void WaitForBlockedLaunch() const;
  // Returns false if the blocker has already timed out, which it does so that a test fails rather than hangs.
  bool Release();
  bool is_released() const { return is_released_; }

 private:
  std::atomic<bool> is_released_ = false;
  std::promise<void> released_;
  std::future<void> watchdog_;
};

}  // namespace tenon::testing
