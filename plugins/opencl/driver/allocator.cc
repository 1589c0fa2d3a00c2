#include "driver/allocator.h"

#include <algorithm>
#include <bit>

namespace tenon::opencl {
namespace {

constexpr uint64_t kMinAlignment = 64;  // Covers a row of a packed panel.
constexpr uint64_t kMaxAlignment = 65536;

// A CPU's memory is the host's. Saying so makes PoCL allocate at once, where it can fail; at first use, it aborts.
cl_mem_flags FlagsFor(const cl::Device& device) {
  return CL_MEM_READ_WRITE | (device.getInfo<CL_DEVICE_TYPE>() == CL_DEVICE_TYPE_CPU ? CL_MEM_ALLOC_HOST_PTR : 0);
}

}  // namespace

Allocator::Allocator(const Settings& settings)
    : alignment_(std::clamp<uint64_t>(std::bit_ceil(settings.device.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8),
                                      kMinAlignment, kMaxAlignment)),
      max_buffer_bytes_(settings.device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()),
      limit_(settings.memory_limit),
      flags_(FlagsFor(settings.device)) {}

void Allocator::CheckFits(uint64_t bytes) const {
  if (bytes <= max_buffer_bytes_) return;
  throw Failure(TENON_OUT_OF_MEMORY, "a buffer of " + std::to_string(bytes) +
                                         " bytes exceeds the device's maximum of " + std::to_string(max_buffer_bytes_));
}

Allocator::Memory Allocator::Allocate(const Queue& queue, uint64_t bytes) {
  bytes = std::max(bytes, kMinAlignment);  // OpenCL has no empty buffers.
  CheckFits(bytes);
  try {
    if (const uint64_t used = used_.fetch_add(bytes); used + bytes > limit_) {
      throw Failure(TENON_OUT_OF_MEMORY, "out of device memory: " + std::to_string(bytes) +
                                             " bytes were requested, and " + std::to_string(used) + " of " +
                                             std::to_string(limit_) + " are in use");
    }
    cl::Buffer buffer(queue.commands().getInfo<CL_QUEUE_CONTEXT>(), flags_, bytes);
    // Drivers defer allocation until first use. This brings a failure forward, out of the run.
    queue.commands().enqueueMigrateMemObjects({buffer}, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
    return {std::exchange(buffer(), nullptr), Releaser{this}};
  } catch (...) {
    used_ -= bytes;
    throw;
  }
}

void Allocator::Release(cl_mem memory) {
  size_t bytes = 0;
  clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof bytes, &bytes, nullptr);
  clReleaseMemObject(memory);
  used_ -= bytes;
}

}  // namespace tenon::opencl
