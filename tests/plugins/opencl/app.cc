#include "tests/plugins/opencl/app.h"

namespace tenon::testing {
namespace {

void CheckClStatus(cl_int error) {
  if (error != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(error));
}

}  // namespace

std::string FormatHandle(const void* handle) { return std::to_string(reinterpret_cast<uintptr_t>(handle)); }

App::App(cl_command_queue_properties properties) {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  CheckClStatus(clGetPlatformIDs(1, &platform, nullptr));
  CheckClStatus(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
  cl_int error = CL_SUCCESS;
  context_.reset(clCreateContext(nullptr, 1, &device, nullptr, nullptr, &error), clReleaseContext);
  CheckClStatus(error);
  queue_.reset(clCreateCommandQueue(context(), device, properties, &error), clReleaseCommandQueue);
  CheckClStatus(error);
}

Options App::options() const {
  Options options = MakeTestOptions({"opencl"});
  options.strict = true;
  options.plugin_options["opencl"]["queue_handle"] = FormatHandle(queue());
  return options;
}

Buffer App::Upload(std::span<const std::byte> bytes) const {
  if (bytes.empty()) return {};
  cl_int error = CL_SUCCESS;
  cl_mem memory =
      clCreateBuffer(context(), CL_MEM_COPY_HOST_PTR, bytes.size(), const_cast<std::byte*>(bytes.data()), &error);
  CheckClStatus(error);
  return {.data = memory,
          .bytes = bytes.size(),
          .accelerator = "opencl",
          .memory_kind = 1,
          .owner = {memory, clReleaseMemObject}};
}

std::vector<float> App::Download(const Buffer& buffer) const {
  std::vector<float> values(buffer.bytes / sizeof(float));
  if (values.empty()) return values;
  CheckClStatus(clEnqueueReadBuffer(queue(), static_cast<cl_mem>(buffer.data), CL_BLOCKING, 0, buffer.bytes,
                                    values.data(), 0, nullptr, nullptr));
  return values;
}

}  // namespace tenon::testing
