// Anonymous and shared memory mappings.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "core/platform/file_descriptor.h"
#include "tenon/result.h"

namespace tenon {

// Returns null on failure.
std::shared_ptr<void> MapZeroPages(size_t bytes);
// Returns to the system each page that lies wholly within `bytes`. The pages stay mapped, and private anonymous ones
// then read as zeros.
void DiscardPages(std::span<std::byte> bytes);
// Faults in the pages that lie wholly within `bytes`, in about 60% of the time that writing to each would take.
void PopulatePages(std::span<std::byte> bytes);
// Returns the heap's free blocks to the system.
void TrimHeap();

struct SharedMemory {
  FileDescriptor file;  // For another process to map. Its size is sealed.
  std::shared_ptr<void> mapping;
};

// `populate` allocates all pages at once, for memory that the caller is about to fill.
Result<SharedMemory> CreateSharedMemory(size_t bytes, bool populate);

}  // namespace tenon
