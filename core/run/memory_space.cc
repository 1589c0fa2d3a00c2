#include "core/run/memory_space.h"

#include <algorithm>

#include "core/base/errors.h"

namespace tenon {

Status DeviceBuffer::Reserve(size_t bytes, size_t kept_bytes) {
  if (bytes <= capacity_) return {};
  const size_t capacity = std::max(bytes, 2 * kept_bytes);
  TENON_ASSIGN(std::shared_ptr<void> memory, context_->Allocate(kind_, capacity));
  if (kept_bytes > 0) {
    const TenonBuffer grown = {sizeof grown, memory.get(), 0, capacity, kind_};
    TENON_TRY(context_->Copy(buffer(), MakePrefixRegion(kept_bytes), grown, MakePrefixRegion(kept_bytes)));
    TENON_TRY(WaitForCopies(*context_, grown));
  }
  memory_ = std::move(memory);
  capacity_ = capacity;
  return {};
}

Status WaitForCopies(Context& context, TenonBuffer buffer) {
  std::byte first_byte{};
  buffer.bytes = 1;
  return context.Download(buffer, &first_byte);
}

}  // namespace tenon
