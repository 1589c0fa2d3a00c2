#include "driver/process.h"

#include <unistd.h>

#include <atomic>

#include "tenon/plugin/failure.hpp"

namespace tenon::opencl {
namespace {

std::atomic<pid_t> driver_process_id = 0;  // 0 until a driver is first used.

}  // namespace

void RequireDriverProcess() {
  if (driver_process_id == 0) driver_process_id = getpid();
  if (!IsForkedChild()) return;
  throw plugin::Failure(
      TENON_DEVICE_LOST,
      "OpenCL drivers do not work after fork(), and this process was forked from one that had loaded "
      "them. Fork before the first use of opencl, or start the process with exec ('spawn' in Python).");
}

bool IsForkedChild() { return driver_process_id != 0 && driver_process_id != getpid(); }

}  // namespace tenon::opencl
