#include "driver/discovery.h"

#include <array>
#include <csignal>

#include "driver/process.h"

namespace tenon::opencl {
namespace {

// As it starts, PoCL takes over SIGINT, SIGSEGV and a dozen more for its compiler. They are the app's to handle.
class ScopedSignalHandlerRestorer {
 public:
  ScopedSignalHandlerRestorer() {
    for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, nullptr, &saved_[signal]);
  }
  ScopedSignalHandlerRestorer(const ScopedSignalHandlerRestorer&) = delete;
  ~ScopedSignalHandlerRestorer() {
    for (int signal = 1; signal < NSIG; ++signal) {
      struct sigaction now = {};
      sigaction(signal, nullptr, &now);
      if (now.sa_handler != saved_[signal].sa_handler) sigaction(signal, &saved_[signal], nullptr);
    }
  }

 private:
  std::array<struct sigaction, NSIG> saved_ = {};
};

std::vector<cl::Device> FindDevices() {
  const ScopedSignalHandlerRestorer restorer;
  std::vector<cl::Platform> platforms;
  try {
    cl::Platform::get(&platforms);
  } catch (const cl::Error& error) {
    if (error.err() != CL_PLATFORM_NOT_FOUND_KHR) throw;
  }
  std::vector<cl::Device> all;
  for (const cl::Platform& platform : platforms) {
    try {
      std::vector<cl::Device> devices;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
      all.insert(all.end(), devices.begin(), devices.end());
    } catch (const cl::Error& error) {
      // One broken driver must not hide the others.
      const std::string message = "opencl: a platform cannot list its devices: error " + std::to_string(error.err());
      plugin::host->log(TENON_LOG_INFO, message.c_str());
    }
  }
  return all;
}

int32_t GetDeviceKind(const cl::Device& device) {
  const cl_device_type type = device.getInfo<CL_DEVICE_TYPE>();
  if ((type & CL_DEVICE_TYPE_GPU) != 0) return TENON_DEVICE_GPU;
  return (type & CL_DEVICE_TYPE_CPU) != 0 ? TENON_DEVICE_CPU : TENON_DEVICE_NPU;
}

}  // namespace

const std::vector<cl::Device>& GetAllDevices() {
  RequireDriverProcess();
  // Never destroyed: at exit, a driver may be gone first.
  static const auto* const kDevices = new std::vector(FindDevices());
  return *kDevices;
}

plugin::DeviceInfo DescribeDevice(const cl::Device& device) {
  const cl::Platform platform(device.getInfo<CL_DEVICE_PLATFORM>());
  return {.name = device.getInfo<CL_DEVICE_NAME>(),
          .driver = platform.getInfo<CL_PLATFORM_NAME>() + " " + device.getInfo<CL_DRIVER_VERSION>() + ", " +
                    platform.getInfo<CL_PLATFORM_VERSION>(),
          .kind = GetDeviceKind(device)};
}

// OpenCL tells only the number of compute units and their clock, so the rest is typical of the kind of device.
TenonCostExtension EstimateCost(const cl::Device& device) {
  const bool is_cpu = GetDeviceKind(device) == TENON_DEVICE_CPU;
  const bool shares_memory = device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() != CL_FALSE;
  const double cycles =
      1e6 * device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>() * device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>();
  const double operations_per_cycle = is_cpu || shares_memory ? 8 : 48;
  return {.struct_size = sizeof(TenonCostExtension),
          .operations_per_second = cycles * operations_per_cycle,
          .bytes_per_second = shares_memory ? 1e10 : 2e11,
          .transfer_bytes_per_second = 5e9,
          .seconds_per_node = 1e-5,
          .seconds_per_partition = 1e-4};
}

}  // namespace tenon::opencl
