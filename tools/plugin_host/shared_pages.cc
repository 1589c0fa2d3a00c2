#include "tools/plugin_host/shared_pages.h"

#include <sys/mman.h>

#include "core/base/errors.h"
#include "core/base/memory.h"
#include "core/isolation/shared_block.h"

namespace tenon::isolation {
namespace {

void* ReserveAddresses(void* at, size_t bytes) {
  return mmap(at, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);
}

}  // namespace

Result<void*> MapShared(const wire::Share& call, const FileDescriptor& file) {
  const auto failure = [&] {
    return MakeError(ErrorCode::kOutOfMemory, "cannot map {} bytes in the plugin's process: {}", call.bytes(),
                     GetSystemErrorText());
  };
  auto* range = static_cast<std::byte*>(ReserveAddresses(nullptr, call.bytes() + kBlockAlignment));
  if (range == MAP_FAILED) return failure();
  const size_t lead = AlignUp(ToHandle(range), kBlockAlignment) - ToHandle(range);
  if (lead > 0) munmap(range, lead);
  munmap(range + lead + call.bytes(), kBlockAlignment - lead);
  const int protection = call.read_only() ? PROT_READ : PROT_READ | PROT_WRITE;
  void* pages = mmap(range + lead, call.bytes(), protection, MAP_SHARED | MAP_FIXED, file.get(), 0);
  if (pages == MAP_FAILED) return failure();
  return pages;
}

void UnmapShared(const wire::Unshare& call) {
  // A plugin may identify constants by address, so their addresses are never reused.
  if (call.read_only()) {
    ReserveAddresses(FromHandle(call.address()), call.bytes());
  } else {
    munmap(FromHandle(call.address()), call.bytes());
  }
}

}  // namespace tenon::isolation
