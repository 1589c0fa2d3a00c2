// The dense memory of a tensor that outlives a stage: an input, an output, or a tensor that a later stage reads.
#pragma once

#include <optional>
#include <unordered_map>

#include "core/graph/graph.h"
#include "core/run/state_buffer.h"

namespace tenon {

struct PersistentTensor {
  // Makes the tensor a read-only view of memory that outlives its uses.
  void Borrow(const std::byte* read_only) {
    external_buffer = {const_cast<std::byte*>(read_only)};
    state = nullptr;
  }
  // Provides memory for the tensor to be written to: reserves `bytes`, or checks that `external_buffer` has them.
  Status Reserve(const Tensor& tensor, size_t bytes);
  bool CanUseState(const StateBuffer* candidate) const { return candidate == required_state.value_or(candidate); }

  void* memory() const;
  std::byte* host_data() const { return static_cast<std::byte*>(memory()); }
  MemorySpace space() const { return external_buffer ? external_buffer->space : MemorySpace(); }

  // The tensor is in the first of these that is set.
  StateBuffer* state = nullptr;                // If set, the tensor's last reader may update it in place.
  std::optional<DeviceBuffer> device_staging;  // For an `external_buffer` on a device, while an input is in that too.
  std::optional<ExternalBuffer> external_buffer;
  HostBuffer block;

  StateBuffer block_state;
  // Set for a session's outputs, which outlive the run: the only state that the tensor may be in, or null for none.
  std::optional<const StateBuffer*> required_state;
  int last_stage = 0;  // The last that reads it. Beyond all stages for a graph output.
};

using PersistentTensors = std::unordered_map<TensorId, PersistentTensor>;

Error MakeBufferTooSmallError(std::string_view name, size_t actual_bytes, size_t required_bytes);

}  // namespace tenon
