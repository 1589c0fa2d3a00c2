// Copies a whole input or output, on all threads if it is large.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <span>

#include "core/base/thread_pool.h"

namespace tenon {

// `from` and `to` may overlap.
inline void CopyInParallel(ThreadPool& threads, std::span<const std::byte> from, std::byte* to) {
  constexpr int64_t kChunkBytes = 128 << 10;
  if (from.empty() || from.data() == to) return;
  const bool overlaps = std::less<const std::byte*>()(from.data(), to + from.size()) &&
                        std::less<const std::byte*>()(to, from.data() + from.size());
  if (overlaps || std::ssize(from) <= kChunkBytes) return static_cast<void>(std::memmove(to, from.data(), from.size()));
  const int64_t chunk_count = (std::ssize(from) + kChunkBytes - 1) / kChunkBytes;
  threads.ForRanges(chunk_count, kChunkBytes, [&](int64_t begin, int64_t end) {
    const int64_t offset = begin * kChunkBytes;
    std::memcpy(to + offset, from.data() + offset, std::min(std::ssize(from), end * kChunkBytes) - offset);
  });
}

}  // namespace tenon
