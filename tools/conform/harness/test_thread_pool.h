// A thread pool that varies task order and worker numbers as far as the ABI allows.
#pragma once

#include "tenon/plugin.h"

namespace tenon::conform {

struct TestThreadPool : TenonThreads {
  // Unless `is_concurrent`, tasks run serially on the calling thread, out of order and with varying worker numbers.
  explicit TestThreadPool(size_t count = 3, bool is_concurrent = false);

  bool is_concurrent;
};

}  // namespace tenon::conform
