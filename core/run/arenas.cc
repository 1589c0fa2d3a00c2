#include "core/run/arenas.h"

#include <algorithm>

namespace tenon {
namespace {

void CopyStrided(ExtentsView shape, const std::byte* from, ExtentsView from_strides, std::byte* to,
                 ExtentsView to_strides, int64_t chunk_bytes) {
  if (shape.empty()) return static_cast<void>(std::copy_n(from, chunk_bytes, to));
  for (int64_t i = 0; i < shape[0]; ++i) {
    CopyStrided(shape.subspan(1), from + i * from_strides[0], from_strides.subspan(1), to + i * to_strides[0],
                to_strides.subspan(1), chunk_bytes);
  }
}

void CopyWithStrides(const TensorView& tensor, const std::byte* from, const Slot& from_slot, std::byte* to,
                     const Slot& to_slot) {
  if (from_slot.strides.empty() && to_slot.strides.empty())
    return static_cast<void>(std::copy_n(from, tensor.bytes(), to));
  const Extents dense = GetDenseByteStrides(tensor.type, tensor.shape);
  const Extents& from_strides = from_slot.strides.empty() ? dense : from_slot.strides;
  const Extents& to_strides = to_slot.strides.empty() ? dense : to_slot.strides;
  // The innermost axes that are dense on both sides are copied as one chunk.
  size_t outer = tensor.shape.size();
  int64_t chunk_bytes = BitsOf(tensor.type) / 8;
  while (outer > 0 && from_strides[outer - 1] == chunk_bytes && to_strides[outer - 1] == chunk_bytes) {
    chunk_bytes *= tensor.shape[--outer];
  }
  CopyStrided(tensor.shape.first(outer), from, from_strides, to, to_strides, chunk_bytes);
}

}  // namespace

Status Arenas::Reserve(MemorySpace space, uint64_t bytes, uint64_t alignment) {
  if (space.is_host()) return host_.Reserve(bytes, alignment);
  DeviceArena& arena = devices_[space];
  const int context_generation = execution_.context_generations[space.accelerator];
  if (arena.context_generation != context_generation) arena = {.context_generation = context_generation};
  if (bytes <= arena.bytes) return {};
  arena = {.context_generation = context_generation};  // Frees the old arena first.
  TENON_ASSIGN(Context * context, execution_.GetOrCreateContext(space.accelerator));
  TENON_ASSIGN(arena.memory, context->Allocate(space.kind, bytes));
  arena.bytes = bytes;
  return {};
}

void Arenas::ReleaseMemory() {
  host_ = downloaded_ = to_upload_ = {};
  devices_.clear();
}

TenonBuffer Arenas::GetBuffer(const Slot& slot) const {
  TenonBuffer buffer = {.struct_size = sizeof buffer, .bytes = slot.bytes, .kind = slot.space.kind};
  if (slot.persistent) {
    buffer.memory = slot.persistent->memory();
  } else if (slot.state) {
    buffer.memory = slot.state->memory();
  } else if (slot.space.is_host()) {
    buffer.memory = host_.data() + slot.offset;
  } else {
    buffer.memory = devices_.at(slot.space).memory.get();
    buffer.offset = slot.offset;
  }
  return buffer;
}

Status Arenas::Copy(const Slot& from, const Slot& to, const TensorView& tensor, int& failed_accelerator) {
  if (tensor.count() == 0) return {};
  TenonBuffer source = GetBuffer(from);
  TenonBuffer target = GetBuffer(to);
  const bool same_layout = from.strides == to.strides;
  if (same_layout) source.bytes = target.bytes = std::min(source.bytes, target.bytes);

  const auto* read = static_cast<const std::byte*>(source.memory);
  auto* written = static_cast<std::byte*>(target.memory);
  if (!from.space.is_host()) {
    const bool is_direct = same_layout && to.space.is_host();
    if (!is_direct) TENON_TRY(downloaded_.Reserve(source.bytes));
    failed_accelerator = from.space.accelerator;
    TENON_ASSIGN(Context * context, execution_.GetOrCreateContext(failed_accelerator));
    TENON_TRY(context->Download(source, is_direct ? written : downloaded_.data()));
    if (is_direct) return {};
    read = downloaded_.data();
  }
  if (to.space.is_host()) {
    CopyWithStrides(tensor, read, from, written, to);
    return {};
  }
  if (!same_layout) {
    failed_accelerator = kCore;
    TENON_TRY(to_upload_.Reserve(target.bytes));
    CopyWithStrides(tensor, read, from, to_upload_.data(), to);
    read = to_upload_.data();
  }
  failed_accelerator = to.space.accelerator;
  TENON_ASSIGN(Context * context, execution_.GetOrCreateContext(failed_accelerator));
  return context->Upload(read, target);
}

}  // namespace tenon
