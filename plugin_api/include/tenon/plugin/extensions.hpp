// Builds the tables of plugin_extensions.h from member functions of a plugin's classes, which may throw:
//
//   const void* FindExtension(std::string_view name) override {
//     return SelectExtension(name, kMemoryExtension<AcmeContext>, kCacheExtension<AcmeDevice, AcmeProgram>, cost_);
//   }
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "tenon/plugin.hpp"

#pragma GCC visibility push(hidden)

namespace tenon::plugin {

// `ContextType` has:
//   void* Allocate(uint32_t kind, uint64_t bytes);
//   void Release(uint32_t kind, void* memory);  // Must not throw.
//   void Upload(const void* from, const TenonBuffer& to);
//   void Download(const TenonBuffer& from, void* to);
template <class ContextType>
inline constexpr TenonMemoryExtension kMemoryExtension = {
    sizeof(TenonMemoryExtension),
    [](TenonContext* context, uint32_t kind, uint64_t bytes, void** memory, TenonMessage* error) {
      return Guard(error, [&] { *memory = static_cast<ContextType*>(context)->Allocate(kind, bytes); });
    },
    [](TenonContext* context, uint32_t kind, void* memory) {
      static_cast<ContextType*>(context)->Release(kind, memory);
    },
    [](TenonContext* context, const void* from, const TenonBuffer* to, TenonMessage* error) {
      return Guard(error, [&] { static_cast<ContextType*>(context)->Upload(from, *to); });
    },
    [](TenonContext* context, const TenonBuffer* from, void* to, TenonMessage* error) {
      return Guard(error, [&] { static_cast<ContextType*>(context)->Download(*from, to); });
    }};

// `InstanceType` has `void Submit(const TenonIo&)` and `void Wait()`. An instance has at most one run in flight, so it
// is its own fence.
template <class InstanceType>
inline constexpr TenonFenceExtension kFenceExtension = {
    sizeof(TenonFenceExtension),
    [](TenonInstance* handle, const TenonIo* io, TenonFence** fence, TenonMessage* error) {
      auto* const instance = static_cast<InstanceType*>(handle);
      *fence = reinterpret_cast<TenonFence*>(instance);
      return Guard(error, [&] { instance->Submit(*io); });
    },
    [](TenonFence* fence, TenonMessage* error) {
      return Guard(error, [&] { reinterpret_cast<InstanceType*>(fence)->Wait(); });
    }};

// `ProgramType` has `void Save(TenonWriter&) const`.
// `DeviceType` has `std::unique_ptr<Program> Load(Graph partition, std::span<const std::byte> saved)`.
template <class DeviceType, class ProgramType>
inline constexpr TenonCacheExtension kCacheExtension = {
    sizeof(TenonCacheExtension),
    [](TenonProgram* program, TenonWriter* writer, TenonMessage* error) {
      return Guard(error, [&] { static_cast<const ProgramType*>(program)->Save(*writer); });
    },
    [](TenonDevice* device, const TenonGraph* partition, const void* bytes, size_t count, TenonProgram** program,
       TenonMessage* error) {
      const std::span saved(static_cast<const std::byte*>(bytes), count);
      return Guard(error,
                   [&] { *program = static_cast<DeviceType*>(device)->Load(Graph(*partition), saved).release(); });
    }};

// `DeviceType` has `static constexpr const char* kOperatorNames[]`, and
// `void InferShapes(Node sized, std::span<TenonShape> outputs)`.
template <class DeviceType>
inline constexpr TenonOperatorExtension kOperatorExtension = {
    sizeof(TenonOperatorExtension), std::data(DeviceType::kOperatorNames), std::size(DeviceType::kOperatorNames),
    [](TenonDevice* device, const TenonGraph* single, TenonShape* outputs, TenonMessage* error) {
      const Node node = Graph(*single).node(0);
      return Guard(error, [&] {
        static_cast<DeviceType*>(device)->InferShapes(node, std::span(outputs, node.outputs().size()));
      });
    }};

// `InstanceType` has `int32_t GetUpdatedInput(uint32_t output) const`, which must not throw. `ContextType`, for a
// device with memory of its own, has `void Copy(const TenonBuffer& from, const TenonRegion& from_region, const
// TenonBuffer& to, const TenonRegion&)`.
template <class InstanceType, class ContextType = void>
inline constexpr TenonStateExtension kStateExtension = {
    sizeof(TenonStateExtension), kStateExtension<InstanceType>.get_updated_input,
    [](TenonContext* context, const TenonBuffer* from, const TenonRegion* from_region, const TenonBuffer* to,
       const TenonRegion* to_region, TenonMessage* error) {
      return Guard(error, [&] { static_cast<ContextType*>(context)->Copy(*from, *from_region, *to, *to_region); });
    }};
template <class InstanceType>
inline constexpr TenonStateExtension kStateExtension<InstanceType, void> = {
    sizeof(TenonStateExtension),
    [](TenonInstance* instance, uint32_t output) -> int32_t {
      return static_cast<const InstanceType*>(instance)->GetUpdatedInput(output);
    },
    nullptr};

constexpr std::string_view GetExtensionName(const TenonMemoryExtension&) { return TENON_EXTENSION_MEMORY; }
constexpr std::string_view GetExtensionName(const TenonFenceExtension&) { return TENON_EXTENSION_FENCES; }
constexpr std::string_view GetExtensionName(const TenonCacheExtension&) { return TENON_EXTENSION_CACHE; }
constexpr std::string_view GetExtensionName(const TenonCostExtension&) { return TENON_EXTENSION_COST; }
constexpr std::string_view GetExtensionName(const TenonOperatorExtension&) { return TENON_EXTENSION_OPERATORS; }
constexpr std::string_view GetExtensionName(const TenonStateExtension&) { return TENON_EXTENSION_STATE; }

// The address of the table whose type belongs to the extension `name`, or null. `tables` must outlive the open device.
template <class... Tables>
const void* SelectExtension(std::string_view name, Tables&... tables) {
  const void* selected = nullptr;
  ((selected = name == GetExtensionName(tables) ? &tables : selected), ...);
  return selected;
}

}  // namespace tenon::plugin

#pragma GCC visibility pop
