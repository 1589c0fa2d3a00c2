// A tensor seen as [outer, length, inner] around one axis, and its partitioning into parallel tasks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/thread_pool.h"
#include "core/shape/shape.h"

namespace tenon::ops {

struct AxisPartition {
  // Small enough that one accumulator per column fits in the L1 cache.
  static constexpr int64_t kMaxColumns = 1024;

  int64_t outer;
  int64_t length;
  int64_t inner;

  static AxisPartition Create(ExtentsView shape, int64_t axis) {
    return {ElementCount(shape.first(axis)), shape[axis], ElementCount(shape.subspan(axis + 1))};
  }

  // Calls `body(outer_index, first_column, columns)` for strips of the inner axis that cover a non-empty tensor.
  template <class Body>
  void ForEachStrip(ThreadPool& threads, const Body& body) const {
    const int64_t strips = (inner + kMaxColumns - 1) / kMaxColumns;
    threads.ForRanges(outer * strips, length * std::min(inner, kMaxColumns), [&](int64_t begin, int64_t end) {
      int64_t index = begin / strips;
      int64_t column = begin % strips * kMaxColumns;
      for (int64_t strip = begin; strip < end; ++strip) {
        body(index, column, std::min(kMaxColumns, inner - column));
        column += kMaxColumns;
        if (column < inner) continue;
        column = 0;
        ++index;
      }
    });
  }
};

}  // namespace tenon::ops
