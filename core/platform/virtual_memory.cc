#include "core/platform/virtual_memory.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>

#include <cstdint>

#include "core/base/errors.h"
#include "core/platform/file_io.h"

namespace tenon {

std::shared_ptr<void> MapZeroPages(size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  return {pages, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

namespace {

void AdviseWholePages(std::span<std::byte> bytes, int advice) {
  const auto page_bytes = static_cast<size_t>(getpagesize());
  const size_t offset = -reinterpret_cast<uintptr_t>(bytes.data()) % page_bytes;
  if (offset + page_bytes > bytes.size()) return;
  madvise(bytes.data() + offset, (bytes.size() - offset) / page_bytes * page_bytes, advice);
}

}  // namespace

void DiscardPages(std::span<std::byte> bytes) { AdviseWholePages(bytes, MADV_DONTNEED); }

void PopulatePages(std::span<std::byte> bytes) { AdviseWholePages(bytes, MADV_POPULATE_WRITE); }

void TrimHeap() { malloc_trim(0); }

Result<SharedMemory> CreateSharedMemory(size_t bytes, bool populate) {
  TENON_TRY(CheckFileSizeLimit(bytes));
  FileDescriptor file(memfd_create("tenon", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // Without seals the other process could shrink the file, and accessing this mapping would raise SIGBUS.
  const bool is_sized = file && ftruncate(file.get(), static_cast<off_t>(bytes)) == 0 &&
                        fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
  const int flags = MAP_SHARED | (populate ? MAP_POPULATE : 0);
  void* pages = is_sized ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file.get(), 0) : MAP_FAILED;
  if (pages == MAP_FAILED) return MakeError(ErrorCode::kOutOfMemory, "{}", GetSystemErrorText());
  return SharedMemory{std::move(file), {pages, [bytes](void* mapped) { munmap(mapped, bytes); }}};
}

}  // namespace tenon
