// A step's view of the host's threads: all of them, or only the caller when the work is too small to parallelize.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tenon/plugin.hpp"

namespace tenon::xnnpack {

class Workers {
 public:
  explicit Workers(const TenonThreads& threads) : threads_(&threads) {}

  // `work` is that of one run, in multiply-adds. Moving a float costs about kMoveCost.
  static constexpr double kMoveCost = 8;
  void SetWorkEstimate(double work) {
    constexpr double kMinParallelWork = 131072;
    count_ = work < kMinParallelWork ? 1 : static_cast<int64_t>(threads_->worker_count);
  }

  int64_t count() const { return count_; }

  // Calls `body(worker, begin, end)` on ranges that cover [0, total). `worker` < count().
  template <class Body>
  void ForEachRange(int64_t total, const Body& body) const {
    if (count_ == 1 && total > 0) return body(0, 0, total);
    // Several ranges for each worker, to balance the load if one is delayed.
    constexpr int64_t kRangesPerWorker = 8;
    const int64_t ranges = std::min(total, count_ * kRangesPerWorker);
    plugin::ParallelFor(*threads_, ranges, [&](size_t worker, size_t index) {
      const auto range = static_cast<int64_t>(index);
      body(static_cast<int64_t>(worker), total * range / ranges, total * (range + 1) / ranges);
    });
  }

  // Calls `body(begin, end)` on ranges of floats that share no cache line.
  template <class Body>
  void ForEachCacheLineRange(int64_t total, const Body& body) const {
    ForEachRange((total + 15) / 16,
                 [&](int64_t, int64_t begin, int64_t end) { body(16 * begin, std::min(16 * end, total)); });
  }

  // Calls `body(worker, index)` for each index below `total`.
  template <class Body>
  void ForEach(int64_t total, const Body& body) const {
    ForEachRange(total, [&](int64_t worker, int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) body(worker, index);
    });
  }

 private:
  const TenonThreads* threads_;
  int64_t count_ = 1;
};

}  // namespace tenon::xnnpack
