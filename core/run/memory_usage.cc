#include "core/run/memory_usage.h"

#include <utility>

#include "core/base/errors.h"
#include "core/base/memory_budget.h"
#include "core/platform/huge_pages.h"
#include "core/platform/virtual_memory.h"

namespace tenon {

bool MemoryUsage::CountRun() {
  constexpr int kRunsPerWindow = 64;
  constexpr size_t kMinExcessBytes = size_t{1} << 20;
  if (++window_run_count_ < kRunsPerWindow) return false;
  window_run_count_ = 0;
  size_t excess_bytes = 0;
  for (Tracker& tracker : trackers_) {
    const size_t needed_bytes = std::exchange(tracker.window_peak_bytes_, 0);
    tracker.peak_bytes_ = std::max(tracker.peak_bytes_, needed_bytes);
    if (needed_bytes < tracker.peak_bytes_ / 2) excess_bytes += tracker.peak_bytes_ - needed_bytes;
  }
  return excess_bytes >= kMinExcessBytes;
}

void MemoryUsage::Reset() {
  std::ranges::fill(trackers_, Tracker());
  window_run_count_ = 0;
}

Status ReserveAndCharge(HostBuffer& block, size_t bytes) {
  TENON_TRY(block.Reserve(bytes));
  TENON_TRY(MemoryBudget::Charge(block.owner(), bytes));
  // Fewer bytes do not repay a system call. Larger blocks have huge pages, which several threads may fault in at once.
  constexpr size_t kMinPopulatedBytes = 32 << 10;
  if (bytes < kMinPopulatedBytes || block.capacity() >= HugePages::kBytes) return {};
  size_t& populated_bytes = std::get_deleter<BufferDeleter>(block.owner())->populated_bytes;
  if (bytes >= populated_bytes + kMinPopulatedBytes)
    PopulatePages({block.data() + populated_bytes, block.data() + bytes});
  populated_bytes = std::max(populated_bytes, bytes);
  return {};
}

void ShrinkInPlace(HostBuffer& block, size_t bytes) {
  if (block.capacity() < bytes) {
    block = {};
    return;
  }
  MemoryBudget::StopTracking(block.owner());
  DiscardPages({block.data() + bytes, block.capacity() - bytes});
}

}  // namespace tenon
