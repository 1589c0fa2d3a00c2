// Decides when a session's buffers have been oversized for long enough to be released.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>

#include "core/base/memory.h"

namespace tenon {

// Runs are grouped in windows. Buffers are oversized if a whole window needed less than half of their peak size, so
// shapes that alternate within a window never cause a release.
class MemoryUsage {
 public:
  // The tensor bytes that one partition or input needs.
  class Tracker {
   public:
    void Record(size_t bytes) { window_peak_bytes_ = std::max(window_peak_bytes_, bytes); }

   private:
    friend MemoryUsage;

    size_t window_peak_bytes_ = 0;
    size_t peak_bytes_ = 0;
  };

  // The tracker lives as long as this object.
  Tracker& AddTracker() { return trackers_.emplace_back(); }
  // Returns true if this run ends a window, and the buffers are oversized.
  bool CountRun();
  // Call after the buffers have been released.
  void Reset();

 private:
  std::deque<Tracker> trackers_;
  int window_run_count_ = 0;
};

// Reserves `bytes` in a block that may be shrunk or untracked, and charges them to the budget in scope. The caller is
// about to write them all.
Status ReserveAndCharge(HostBuffer& block, size_t bytes);
// Returns the pages after the first `bytes` to the system, and stops tracking the block in its budget. The address and
// those bytes do not change, and the rest stays mapped. A block smaller than `bytes` is freed instead.
void ShrinkInPlace(HostBuffer& block, size_t bytes);

}  // namespace tenon
