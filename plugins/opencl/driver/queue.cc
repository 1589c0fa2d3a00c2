#include "driver/queue.h"

#include <algorithm>

namespace tenon::opencl {
namespace {

// Every dimension of a launch stays short. PoCL compiles a kernel again the first time that one passes 65,535.
constexpr size_t kMaxGroupsPerDimension = 60000;

}  // namespace

Queue::Queue(KernelLibrary& library, const cl::CommandQueue& app_queue)
    : library_(library), commands_(app_queue() ? app_queue : cl::CommandQueue(library.context(), library.device())) {}

void Queue::Launch(Kernel kernel, int64_t items, const void* parameters, std::span<const Address> operands) {
  const Signature& signature = kSignatures[kernel];
  cl::Kernel& function = kernels_[kernel];
  if (!function()) function = cl::Kernel(library_.GetOrBuildProgram(kernel), signature.name);
  cl_uint argument = 0;
  function.setArg(argument++, static_cast<cl_uint>(items));
  function.setArg(argument++, signature.parameter_bytes, parameters);
  for (const Address& operand : operands.first(signature.operands)) {
    function.setArg(argument++, sizeof(cl_mem), &operand.memory);
    function.setArg(argument++, operand.words);
  }

  const size_t group_size = library_.tuning().group_size;
  const size_t last_group = std::max<int64_t>(items - 1, 0) / group_size;
  const size_t down = last_group / kMaxGroupsPerDimension + 1, across = last_group / down + 1;
  commands_.enqueueNDRangeKernel(function, cl::NullRange, {group_size, across, down}, {group_size, 1, 1});
}

void Queue::WarmUp(Kernel kernel) {
  const std::vector<std::byte> parameters(kSignatures[kernel].parameter_bytes);
  Launch(kernel, 0, parameters.data(), std::array<Address, kMaxOperands>());
}

}  // namespace tenon::opencl
