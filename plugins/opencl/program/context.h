// One session's use of a device: its queue, and the memory that the host plans tensors into.
#pragma once

#include "driver/allocator.h"
#include "tenon/plugin.hpp"

namespace tenon::opencl {

// The one kind of device memory. Its handles are cl_mem buffers.
inline constexpr uint32_t kDeviceMemory = 1;

class Context : public plugin::Context {
 public:
  Context(KernelLibrary& library, Allocator& allocator, const cl::CommandQueue& app_queue,
          const TenonCostExtension& cost)
      : library_(library), allocator_(allocator), cost_(cost), queue_(library, app_queue) {}

  KernelLibrary& library() { return library_; }
  const TenonCostExtension& cost() const { return cost_; }
  Queue& queue() { return queue_; }
  Allocator& allocator() { return allocator_; }

  // The memory extension.
  void* Allocate(uint32_t kind, uint64_t bytes);
  void Release(uint32_t kind, void* memory);
  void Upload(const void* from, const TenonBuffer& to);
  void Download(const TenonBuffer& from, void* to);

  // The buffer may be the app's, so this checks that it belongs to this context, and has `buffer.bytes` bytes.
  cl::Buffer ValidateBuffer(const TenonBuffer& buffer) const;

 private:
  KernelLibrary& library_;
  Allocator& allocator_;
  const TenonCostExtension& cost_;
  Queue queue_;
};

// Do two different cl_mem objects share bytes, because one is a sub-buffer of the other or both are of a third?
bool AreOverlappingSubBuffers(const TenonBuffer& first, const TenonBuffer& second);
bool IsSubBuffer(const cl::Buffer& memory);

}  // namespace tenon::opencl
