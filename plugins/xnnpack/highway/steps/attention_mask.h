// Which keys each row of an attention mask hides, so that attention reads only the others.
#pragma once

#include "highway/kernels/attention_kernels.h"
#include "steps/step.h"

namespace tenon::xnnpack {

struct VisibleKeys {
  KeyRange range;
  bool needs_mask = false;  // The mask changes a score in `range`.
  int64_t next_key = 0;     // The end of what was searched.
};

// A view of a summary in scratch memory.
class MaskSummary {
 public:
  static int64_t CountBytes(int64_t row_count, int64_t key_count);

  MaskSummary(std::byte* scratch, int64_t row_count, int64_t key_count);

  void Scan(const AttentionKernels& kernels, const MaskFormat& format, const std::byte* mask, Workers workers) const;

  // From the first key that any row sees to the last.
  KeyRange GetExtent() const;
  // Likewise, for `rows` and within `window`. The search ends early at 64 hidden keys that are inside the window.
  VisibleKeys FindVisibleKeys(std::span<const QueryRow> rows, KeyRange window) const;
  // Whether some row of `rows` sees each key of `range`.
  bool IsEveryKeyVisible(std::span<const QueryRow> rows, KeyRange range) const;
  // A finite mask value gives a weight of 0 only while scores are much smaller than it. Returns false if the largest
  // visible score of the row is too large for that to be assumed of its hidden keys.
  bool CanSkipHiddenKeys(int64_t row, float largest_score) const {
    return !(std::abs(largest_score) > -rows_[row].largest_hiding_value / 4);
  }

 private:
  struct Row {
    KeyRange extent;
    float largest_hiding_value;
  };

  std::span<MaskBits> GetBits(int64_t row) const;

  std::span<Row> rows_;
  int64_t key_count_;
};

// The smallest range that covers both.
inline KeyRange Unite(KeyRange a, KeyRange b) {
  return a.empty() ? b : b.empty() ? a : KeyRange{std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

inline KeyRange Intersect(KeyRange a, KeyRange b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

inline int64_t GetMaskRowBytes(const MaskFormat& format, int64_t key_count) {
  return (format.varies_by_key ? key_count : 1) * (format.is_boolean ? 1 : 4);
}

}  // namespace tenon::xnnpack
