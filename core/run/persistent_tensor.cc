#include "core/run/persistent_tensor.h"

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/run/memory_usage.h"

namespace tenon {

Status PersistentTensor::Reserve(const Tensor& tensor, size_t bytes) {
  state = external_buffer ? nullptr : block_state.Attach(block);
  if (!external_buffer) return ReserveAndCharge(block, bytes);
  if (external_buffer->bytes < bytes) return MakeBufferTooSmallError(tensor.name, external_buffer->bytes, bytes);
  return device_staging ? device_staging->Reserve(bytes + external_buffer->padding) : Status();
}

void* PersistentTensor::memory() const {
  if (state) return state->memory();
  if (device_staging) return device_staging->buffer().memory;
  return external_buffer ? external_buffer->memory : block.data();
}

Error MakeBufferTooSmallError(std::string_view name, size_t actual_bytes, size_t required_bytes) {
  return MakeInvalidInputError(
      "the buffer has {} bytes, but the current shape requires {} (tensor name: {}). After a resize, allocate buffers "
      "from the new requirements.",
      actual_bytes, required_bytes, QuoteName(name));
}

}  // namespace tenon
