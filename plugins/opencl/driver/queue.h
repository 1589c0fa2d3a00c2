// An in-order stream of work for a device. One thread at a time may use it.
#pragma once

#include <array>
#include <span>

#include "driver/kernel_library.h"

namespace tenon::opencl {

// A position in device memory. Kernels take the two parts apart, because sub-buffers are costly and coarsely aligned.
struct Address {
  cl_mem memory = nullptr;
  cl_ulong words = 0;
};

class Queue {
 public:
  // Makes a queue of its own if `app_queue` is null.
  explicit Queue(KernelLibrary& library, const cl::CommandQueue& app_queue = {});

  const cl::CommandQueue& commands() const { return commands_; }

  // `parameters` is the kernel's struct from parameters.h.
  void Launch(Kernel kernel, int64_t items, const void* parameters, std::span<const Address> operands);
  // Launches it with nothing to do, since drivers leave part of their compiling until then.
  void WarmUp(Kernel kernel);

 private:
  KernelLibrary& library_;
  cl::CommandQueue commands_;
  std::array<cl::Kernel, kKernelCount> kernels_;  // These hold their arguments, so threads cannot share them.
};

}  // namespace tenon::opencl
