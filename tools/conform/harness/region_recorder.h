// The host's side of `save_region`: saves regions as a session does, so that a check can undo the run.
#pragma once

#include "tools/conform/harness/binding.h"

namespace tenon::conform {

// Records the calls of the runs that the current thread makes with one binding.
class RegionRecorder : NonCopyable {
 public:
  // The call with index `failing_call` fails, and so do all after it.
  RegionRecorder(const Context& context, Binding& binding, size_t input_count, size_t failing_call = SIZE_MAX);
  ~RegionRecorder();

  // Throws a CheckOutcome if a call was invalid.
  void RequireValidCalls() const;
  // Restores the regions that were saved for `output`, latest first, in a dense copy of it.
  void Undo(size_t output, std::span<std::byte> bytes) const;

  size_t call_count = 0;
  uint64_t saved_bytes = 0;

 private:
  struct SavedRegion {
    size_t output;
    TenonRegion region;
    std::vector<std::byte> bytes;
    std::optional<DeviceMemory> on_device;  // Holds the bytes instead, if the output is in device memory.
  };

  static TenonCode SaveRegion(const TenonIo* io, uint32_t output, const TenonRegion* region);
  void Record(uint32_t output, const TenonRegion& region);

  const Context& context_;
  const Binding& binding_;
  const std::span<const TenonBuffer> outputs_;
  const size_t failing_call_;
  std::list<SavedRegion> saved_regions_;
  std::optional<CheckOutcome> violation_;
};

}  // namespace tenon::conform
