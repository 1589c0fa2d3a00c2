// The app's options for a device, checked.
#pragma once

#include "driver/bindings.h"
#include "kernels/kernel_table.h"

namespace tenon::opencl {

struct Settings {
  Settings(uint32_t index, const TenonDeviceConfig& config);

  cl::Device device;
  cl::Context context;     // Null unless the app set context_handle or queue_handle.
  cl::CommandQueue queue;  // Null unless the app set queue_handle.
  uint64_t memory_limit;
  Tuning tuning;
};

}  // namespace tenon::opencl
