#include "xnn/allocator.h"

#include <cstdlib>
#include <cstring>

#include "tenon/plugin.hpp"

namespace tenon::xnnpack {
namespace {

// Precedes each block. The host has no realloc, so the block's size is recorded here.
struct alignas(64) BlockHeader {
  size_t bytes;
};

// XNNPACK does not check some of its small allocations for failure, so the memory limit must not reject them.
constexpr size_t kMinHostBytes = 64 << 10;

void* AllocateBlock(void* /*context*/, size_t bytes) {
  const size_t total_bytes = (bytes / sizeof(BlockHeader) + 2) * sizeof(BlockHeader);
  void* const memory = bytes < kMinHostBytes ? std::aligned_alloc(alignof(BlockHeader), total_bytes)
                                             : plugin::host->allocate(total_bytes);
  return memory ? new (memory) BlockHeader{bytes} + 1 : nullptr;
}

void ReleaseBlock(void* /*context*/, void* block) {
  if (!block) return;
  BlockHeader* const header = static_cast<BlockHeader*>(block) - 1;
  (header->bytes < kMinHostBytes ? std::free : plugin::host->release)(header);
}

void* ReallocateBlock(void* context, void* block, size_t bytes) {
  const size_t old_bytes = block ? static_cast<BlockHeader*>(block)[-1].bytes : 0;
  if (block && bytes <= old_bytes) return block;
  void* const grown = AllocateBlock(context, bytes);
  if (!grown || !block) return grown;
  std::memcpy(grown, block, old_bytes);
  ReleaseBlock(context, block);
  return grown;
}

void* AllocateAlignedBlock(void* context, size_t alignment, size_t bytes) {
  return alignment <= alignof(BlockHeader) ? AllocateBlock(context, bytes) : nullptr;
}

}  // namespace

const xnn_allocator* GetHostAllocator() {
  static constexpr xnn_allocator kAllocator = {.allocate = AllocateBlock,
                                               .reallocate = ReallocateBlock,
                                               .deallocate = ReleaseBlock,
                                               .aligned_allocate = AllocateAlignedBlock,
                                               .aligned_deallocate = ReleaseBlock};
  return &kAllocator;
}

}  // namespace tenon::xnnpack
