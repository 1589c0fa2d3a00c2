#include "core/isolation/shared_block.h"

#include "core/base/errors.h"
#include "core/base/memory.h"
#include "core/platform/virtual_memory.h"
#include "tenon/plugin/failure.hpp"

namespace tenon::isolation {

SharedBlock::SharedBlock(Connection& child, size_t bytes, Access access)
    : child_(child),
      mapped_bytes_(AlignUp(bytes + kHostPadding, kBlockAlignment)),
      is_read_only_(access == Access::kChildReads) {
  const Result<SharedMemory> memory = CreateSharedMemory(mapped_bytes_, /*populate=*/is_read_only_);
  if (!memory.ok()) {
    throw plugin::Failure(TENON_OUT_OF_MEMORY, fmt::format("cannot share {} bytes with the plugin's process: {}", bytes,
                                                           memory.error().message));
  }
  mapping_ = memory->mapping;
  Builder builder;
  address_ = child.Call(builder, wire::CreateShare(builder, mapped_bytes_, is_read_only_), {memory->file.get()}).handle;
}

SharedBlock::~SharedBlock() { child_.CallIgnoringErrors(wire::CreateUnshare, address_, mapped_bytes_, is_read_only_); }

void SharedBlock::Reserve(std::unique_ptr<SharedBlock>& block, Connection& child, size_t bytes) {
  child.RequireOwnership();
  if (block && bytes + kHostPadding <= block->mapped_bytes_) return;
  // Untouched pages use no physical memory.
  const size_t capacity = block ? std::max(bytes, 2 * block->mapped_bytes_) : bytes;
  block.reset();
  block = std::make_unique<SharedBlock>(child, capacity, Access::kChildWrites);
}

}  // namespace tenon::isolation
