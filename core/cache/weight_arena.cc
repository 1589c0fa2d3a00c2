#include "core/cache/weight_arena.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "core/base/memory.h"
#include "core/platform/virtual_memory.h"

namespace tenon {

std::shared_ptr<std::byte> WeightArena::Allocate(size_t bytes) {
  if (bytes >= SIZE_MAX / 4) return nullptr;
  bytes = AlignUp(std::max<size_t>(bytes, 1), kHostAlignment);
  if (bytes > free_.size() && !AddBlock(bytes)) return nullptr;
  huge_pages_.FaultInUpTo(free_.data() + bytes);
  return {block_, std::exchange(free_, free_.subspan(bytes)).data()};
}

void WeightArena::Trim() { DiscardPages(free_.first(std::min(free_.size(), HugePages::kBytes))); }

// Pages that are never written use no physical memory, so a block may be far larger than needed.
bool WeightArena::AddBlock(size_t min_bytes) {
  Trim();
  const size_t bytes = std::max(min_bytes, next_block_bytes_);
  const bool is_large = bytes >= HugePages::kBytes;
  const size_t alignment = is_large ? HugePages::kBytes : kHostAlignment;
  const size_t capacity = bytes + alignment + kHostPadding;
  block_ = is_large ? MapZeroPages(capacity) : std::shared_ptr<void>(std::calloc(capacity, 1), std::free);
  auto* const start = static_cast<std::byte*>(block_.get());
  free_ = start ? std::span(start + -reinterpret_cast<uintptr_t>(start) % alignment, bytes) : std::span<std::byte>();
  huge_pages_ = HugePages(free_);
  next_block_bytes_ = 2 * bytes;
  return start != nullptr;
}

}  // namespace tenon
