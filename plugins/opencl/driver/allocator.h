// Device memory, kept within the device's limits and the app's. Any thread may use it.
#pragma once

#include <atomic>

#include "driver/queue.h"

namespace tenon::opencl {

class Allocator {
 public:
  struct Releaser {
    void operator()(cl_mem memory) const { allocator->Release(memory); }
    Allocator* allocator = nullptr;
  };
  using Memory = std::unique_ptr<std::remove_pointer_t<cl_mem>, Releaser>;

  explicit Allocator(const Settings& settings);

  // What the device prefers a buffer to start at.
  uint64_t alignment() const { return alignment_; }
  // Fails unless one buffer can be this large.
  void CheckFits(uint64_t bytes) const;

  Memory Allocate(const Queue& queue, uint64_t bytes);
  void Release(cl_mem memory);

 private:
  uint64_t alignment_;
  uint64_t max_buffer_bytes_;
  uint64_t limit_;
  cl_mem_flags flags_;
  std::atomic<uint64_t> used_ = 0;
};

}  // namespace tenon::opencl
