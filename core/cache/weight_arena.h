// Allocates packed weights side by side in large blocks, which take fewer page faults and TLB entries.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "core/platform/huge_pages.h"

namespace tenon {

class WeightArena {
 public:
  // `estimated_bytes` sizes the first block.
  explicit WeightArena(size_t estimated_bytes) : next_block_bytes_(estimated_bytes) {}

  // Zeroed, and aligned and padded like all host memory; null on failure. It shares ownership of its block.
  std::shared_ptr<std::byte> Allocate(size_t bytes);
  // Frees the unallocated part of the last huge page.
  void Trim();

 private:
  bool AddBlock(size_t min_bytes);

  size_t next_block_bytes_;
  std::shared_ptr<void> block_;
  std::span<std::byte> free_;
  HugePages huge_pages_;
};

}  // namespace tenon
