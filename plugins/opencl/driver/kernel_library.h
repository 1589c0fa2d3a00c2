// The kernels' programs for one device, context and tuning. Each is built when it is first asked for.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "driver/process.h"
#include "driver/settings.h"

namespace tenon::opencl {

class KernelLibrary {
 public:
  // All models with the same settings share one, until its context is lost. If that context is the app's, the library
  // is destroyed with the last of them.
  static std::shared_ptr<KernelLibrary> GetOrCreate(const Settings& settings);

  explicit KernelLibrary(const Settings& settings);

  const cl::Device& device() const { return device_; }
  const cl::Context& context() const { return context_; }
  const Tuning& tuning() const { return tuning_; }

  // Wraps calls that use the context. After one has failed with TENON_DEVICE_LOST, all later ones do.
  template <class Body>
  auto RunWithContext(const Body& body) {
    RequireDriverProcess();  // First, so that a forked child always gets that message.
    if (is_lost_)
      throw Failure(TENON_DEVICE_LOST,
                    "the OpenCL context was lost in an earlier call; compile the model again to create a new one");
    try {
      return body();
    } catch (const cl::Error& error) {
      if (GetErrorCode(error) == TENON_DEVICE_LOST) is_lost_ = true;
      throw;
    }
  }

  // Builds the program, unless that has been done: from `binary`, or from source if that is empty.
  cl::Program GetOrBuildProgram(Kernel kernel, std::span<const std::byte> binary = {});
  std::vector<unsigned char> GetBinary(Kernel kernel);

 private:
  // A device can be reset while it is idle, so this asks the driver too.
  bool IsContextUsable() const;

  cl::Device device_;
  cl::Context context_;
  Tuning tuning_;
  std::atomic<bool> is_lost_ = false;
  std::mutex mutex_;
  std::array<cl::Program, kKernelCount> programs_;
};

}  // namespace tenon::opencl
