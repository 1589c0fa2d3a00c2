// Instruments the global operator new, which core and the plugins use.
#pragma once

#include <cstdint>

namespace tenon::testing {

// Counts this thread's allocations during its lifetime. The one at `failing_index` throws std::bad_alloc.
class AllocationTracker {
 public:
  explicit AllocationTracker(int64_t failing_index = -1);
  AllocationTracker(const AllocationTracker&) = delete;
  AllocationTracker& operator=(const AllocationTracker&) = delete;
  ~AllocationTracker();

  bool has_failed() const { return count > failing_index; }

  const int64_t failing_index;
  int64_t count = 0;
};

}  // namespace tenon::testing
