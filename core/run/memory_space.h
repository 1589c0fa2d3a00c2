// Where memory is, and an allocation in a device's.
#pragma once

#include <compare>
#include <memory>

#include "core/backend/accelerator.h"

namespace tenon {

// The host's memory, or one kind of one accelerator's.
struct MemorySpace {
  static MemorySpace FromKind(int accelerator, uint32_t kind) {
    return {kind == TENON_MEMORY_HOST ? -1 : accelerator, kind};
  }
  bool is_host() const { return kind == TENON_MEMORY_HOST; }
  auto operator<=>(const MemorySpace&) const = default;

  int accelerator = -1;
  uint32_t kind = TENON_MEMORY_HOST;
};

// Non-owning memory. On the host, it has the same alignment and padding as a HostBuffer.
struct ExternalBuffer {
  TenonBuffer ToAbiBuffer() const { return {sizeof(TenonBuffer), memory, 0, bytes, space.kind}; }

  void* memory = nullptr;
  size_t bytes = SIZE_MAX;
  size_t padding = kHostPadding;
  MemorySpace space;
};

// Device memory that only grows.
class DeviceBuffer {
 public:
  DeviceBuffer(std::shared_ptr<Context> context, uint32_t kind) : context_(std::move(context)), kind_(kind) {}
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;

  // Growing preserves the first `kept_bytes`.
  Status Reserve(size_t bytes, size_t kept_bytes = 0);

  Context& context() const { return *context_; }
  TenonBuffer buffer() const { return {sizeof(TenonBuffer), memory_.get(), 0, capacity_, kind_}; }

 private:
  std::shared_ptr<Context> context_;  // Outlives `memory_`.
  uint32_t kind_;
  std::shared_ptr<void> memory_;
  size_t capacity_ = 0;
};

constexpr TenonRegion MakePrefixRegion(uint64_t bytes) { return {0, bytes, 1, bytes}; }
// Waits for the copies that `context` has been given. `buffer` is any of its buffers that is not empty.
Status WaitForCopies(Context& context, TenonBuffer buffer);

}  // namespace tenon
