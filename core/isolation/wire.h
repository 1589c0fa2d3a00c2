// Converts the ABI's value types to and from their wire format.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>

#include "schema/isolation_generated.h"
#include "tenon/plugin.h"

namespace tenon::isolation {

using Builder = flatbuffers::FlatBufferBuilder;

inline std::span<const std::byte> GetFinishedBytes(const Builder& finished) {
  return {reinterpret_cast<const std::byte*>(finished.GetBufferPointer()), finished.GetSize()};
}

inline uint64_t ToHandle(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
template <class T = void>
T* FromHandle(uint64_t handle) {
  return reinterpret_cast<T*>(handle);
}

inline wire::Buffer ToWire(const TenonBuffer& buffer) {
  return {ToHandle(buffer.memory), buffer.offset, buffer.bytes, buffer.kind};
}
inline TenonBuffer FromWire(const wire::Buffer& buffer) {
  return {sizeof(TenonBuffer), FromHandle(buffer.memory()), buffer.offset(), buffer.bytes(), buffer.kind()};
}

inline wire::Requirement ToWire(const TenonRequirement& source) {
  return {flatbuffers::make_span(source.kinds),
          source.kind_count,
          source.same_as_input,
          source.bytes,
          source.alignment,
          source.padding,
          flatbuffers::make_span(source.strides)};
}
inline TenonRequirement FromWire(const wire::Requirement& source) {
  TenonRequirement requirement = {
      sizeof requirement, {}, source.kind_count(), source.same_as_input(), source.bytes(), source.alignment(),
      source.padding()};
  std::copy_n(source.kinds()->data(), TENON_MAX_MEMORY_KINDS, requirement.kinds);
  std::copy_n(source.strides()->data(), TENON_MAX_RANK, requirement.strides);
  return requirement;
}

}  // namespace tenon::isolation
