// Memory that a run may update in place: a buffer bound as an input and an output, a variable, or a loop-carried value.
// It passes from a tensor to that tensor's update once nothing else reads the former.
#pragma once

#include <optional>
#include <vector>

#include "core/run/memory_space.h"

namespace tenon {

// Also false if the runs overlap.
bool IsRegionWithin(const TenonRegion& region, uint64_t buffer_bytes);

class StateBuffer final : public UndoLog {
 public:
  StateBuffer() = default;
  StateBuffer(const StateBuffer&) = delete;
  StateBuffer& operator=(const StateBuffer&) = delete;

  // Each sets the memory and unfreezes it. RollBack restores its first `protected_bytes`. `block` grows as needed.
  StateBuffer* Attach(HostBuffer& block, size_t protected_bytes = 0);
  // `context` is that of a device's buffer, else null.
  StateBuffer* Attach(const ExternalBuffer& buffer, Context* context, size_t protected_bytes);

  void* memory() const { return block_ ? block_->data() : external_.memory; }
  bool CanHold(MemorySpace space, size_t bytes, size_t padding) const;
  // `bytes` must satisfy CanHold. Growth is geometric, and preserves the first `kept_bytes`.
  Status Reserve(size_t bytes, size_t kept_bytes);

  Status SaveRegion(const TenonRegion& region) override;
  // Each ends a run, or one attempt at it. RollBack can fail only on a device.
  void Commit();
  Status RollBack();
  // Frees the undo log, which must be empty.
  void ReleaseMemory();

  // Set while more than one live value is in this memory, so that it cannot be updated.
  bool is_frozen = false;

 private:
  Status AppendToLog(const TenonRegion& region);

  HostBuffer* block_ = nullptr;
  ExternalBuffer external_;  // The memory, if `block_` is null.
  size_t protected_bytes_ = 0;

  std::vector<TenonRegion> saved_regions_;
  size_t saved_bytes_ = 0;
  bool is_fully_saved_ = false;
  // The contents of `saved_regions_`, dense and in order, in the state's own memory space.
  HostBuffer host_log_;
  std::optional<DeviceBuffer> device_log_;
};

}  // namespace tenon
