#include "core/session/output_pool.h"

#include <algorithm>
#include <utility>

namespace tenon {

// use_count is a relaxed load. Destroying a copy synchronizes, which orders the app's last reads before the next write.
bool IsHeldByApp(const HostBuffer& block) { return std::shared_ptr<void>(block.owner()).use_count() > 2; }

bool IsOversized(const HostBuffer& block, size_t bytes) {
  constexpr size_t kMaxRatio = 4;
  constexpr size_t kNegligibleBytes = 1024;
  return block.capacity() / kMaxRatio > std::max(bytes, kNegligibleBytes);
}

HostBuffer OutputPool::Acquire(size_t bytes) {
  HostBuffer* best = nullptr;
  for (HostBuffer& block : blocks_) {
    if (!block.data() || IsOversized(block, bytes) || IsHeldByApp(block)) continue;
    if (!best || block.capacity() > best->capacity()) best = &block;
  }
  return best ? std::exchange(*best, {}) : HostBuffer();
}

void OutputPool::Add(HostBuffer block) {
  auto* entry = std::ranges::find(blocks_, nullptr, &HostBuffer::data);
  if (entry == blocks_.end()) entry = std::shift_left(blocks_.begin(), blocks_.end(), 1);
  *entry = std::move(block);
}

}  // namespace tenon
