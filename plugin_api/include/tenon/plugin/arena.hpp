// Lays out tensors in one allocation, so that those whose lifetimes do not overlap share memory.
// The host plans its own arenas with this; a plugin can plan its scratch with it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace tenon::plugin {

struct ArenaBlock {
  uint64_t bytes = 0;
  int32_t first_step = 0;  // Inclusive, like the last.
  int32_t last_step = 0;
  uint64_t offset = 0;  // The result.
};

namespace detail {

// Puts each block in the lowest gap among the earlier blocks. Packs tightly, in quadratic time.
inline uint64_t PlaceInGaps(std::span<ArenaBlock*> blocks) {
  uint64_t size = 0;
  std::vector<const ArenaBlock*> by_offset;
  for (ArenaBlock* block : blocks) {
    block->offset = 0;
    for (const ArenaBlock* other : by_offset) {
      if (other->last_step < block->first_step || block->last_step < other->first_step) continue;
      if (block->offset + block->bytes <= other->offset) break;
      block->offset = std::max(block->offset, other->offset + other->bytes);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, block->offset, {}, &ArenaBlock::offset), block);
    size = std::max(size, block->offset + block->bytes);
  }
  return size;
}

// Each block reuses the smallest dead block that is large enough, or else new memory after `size`.
inline uint64_t PlaceByReuse(std::span<ArenaBlock*> blocks, uint64_t size) {
  std::ranges::sort(blocks, {}, [](const ArenaBlock* block) { return std::pair(block->first_step, block); });
  std::multimap<uint64_t, uint64_t> free_offsets_by_size;
  std::multimap<int32_t, std::pair<uint64_t, uint64_t>> live_by_last_step;
  for (ArenaBlock* block : blocks) {
    while (!live_by_last_step.empty() && live_by_last_step.begin()->first < block->first_step) {
      free_offsets_by_size.insert(live_by_last_step.extract(live_by_last_step.begin()).mapped());
    }
    std::pair<uint64_t, uint64_t> range = {block->bytes, size};
    if (const auto fit = free_offsets_by_size.lower_bound(block->bytes); fit != free_offsets_by_size.end()) {
      range = *fit;
      free_offsets_by_size.erase(fit);
    } else {
      size += block->bytes;
    }
    block->offset = range.second;
    live_by_last_step.emplace(block->last_step, range);
  }
  return size;
}

}  // namespace detail

// Rounds each block's size up to `alignment`, sets its offset, and returns the size of the arena.
inline uint64_t PlanArena(std::span<ArenaBlock> blocks, uint64_t alignment = 64) {
  std::vector<ArenaBlock*> order;
  for (ArenaBlock& block : blocks) {
    block.bytes = (block.bytes + alignment - 1) / alignment * alignment;
    order.push_back(&block);
  }
  // The largest first, and equal sizes in their original order.
  std::ranges::sort(order, {}, [](const ArenaBlock* block) { return std::pair(~block->bytes, block); });
  // The largest blocks decide the size, so only they get the slow method.
  const size_t largest = std::min<size_t>(order.size(), 256);
  const uint64_t size = detail::PlaceInGaps(std::span(order).first(largest));
  return detail::PlaceByReuse(std::span(order).subspan(largest), size);
}

}  // namespace tenon::plugin
