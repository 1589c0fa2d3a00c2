#include "core/base/memory.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "core/base/copy.h"
#include "core/base/errors.h"
#include "core/base/memory_budget.h"
#include "core/platform/huge_pages.h"
#include "core/platform/mapped_pages.h"
#include "core/platform/virtual_memory.h"

namespace tenon {
namespace {

// A huge page that is less than three quarters used would waste too much memory.
size_t RoundToHugePages(size_t bytes) {
  return (bytes + HugePages::kBytes / 4) / HugePages::kBytes * HugePages::kBytes;
}

}  // namespace

Status HostBuffer::Reserve(size_t bytes, size_t alignment) {
  if (data_ && bytes <= capacity_ && reinterpret_cast<uintptr_t>(data_) % alignment == 0) {
    if (const size_t end = RoundToHugePages(bytes); end > huge_page_bytes_) {
      HugePages::Request({data_ + huge_page_bytes_, data_ + end});
      huge_page_bytes_ = end;
    }
    return {};
  }
  // Doubling avoids reallocating a tensor that grows slightly on every call. Untouched pages use no physical memory.
  const size_t preferred_bytes = std::max(bytes, 2 * capacity_);
  const auto* old = std::get_deleter<BufferDeleter>(owner_);
  TENON_ASSIGN(MemoryBudget::Reservation reservation,
               MemoryBudget::Reservation::Reserve(bytes, preferred_bytes, old ? &old->reservation : nullptr));
  const size_t capacity = reservation.bytes();
  const bool is_large = capacity >= HugePages::kBytes;
  if (is_large) alignment = std::max(alignment, HugePages::kBytes);
  std::shared_ptr<void> memory;
  if (!is_large) {
    memory = {std::malloc(capacity + alignment + kHostPadding), std::free};
  } else if (capacity < SIZE_MAX / 2) {
    memory = MapZeroPages(AlignUp(capacity + kHostPadding, alignment) + alignment);
  }
  if (!memory) return MakeError(ErrorCode::kOutOfMemory, "cannot allocate {} bytes. Try a smaller input.", bytes);
  auto* start = static_cast<std::byte*>(memory.get());
  const auto address = reinterpret_cast<uintptr_t>(start);
  owner_ = {start, BufferDeleter{std::move(memory), std::move(reservation)}};
  data_ = start + (AlignUp(address, alignment) - address);
  capacity_ = capacity;
  const size_t end = RoundToHugePages(bytes);
  huge_page_bytes_ = is_large && HugePages({data_, end}).FaultInUpTo(data_ + 1) ? end : SIZE_MAX;
  return {};
}

Result<SharedBytes> SharedBytes::CopyFrom(std::span<const std::byte> bytes) {
  HostBuffer buffer;
  TENON_TRY(buffer.Reserve(bytes.size()));
  CopyAll(bytes, buffer.data());
  return SharedBytes(buffer, bytes.size());
}

Result<SharedBytes> SharedBytes::MapFile(const std::string& path) {
  TENON_ASSIGN(MappedFile file, MapReadOnlyFile(path, kHostPadding));
  return SharedBytes(std::move(file.owner), file.bytes);
}

}  // namespace tenon
