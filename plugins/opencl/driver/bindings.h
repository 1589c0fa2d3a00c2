// Khronos's C++ bindings, restricted to OpenCL 1.2, and the meaning of their errors.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <string>
#include <string_view>

#include "tenon/plugin/failure.hpp"

namespace tenon::opencl {

using plugin::Failure;

inline TenonCode GetErrorCode(const cl::Error& error) {
  // These report that a command ended abnormally, for which drivers use many codes, CL_OUT_OF_RESOURCES among them.
  const std::string_view function = error.what();
  if ((function == "clWaitForEvents" || function == "clFinish") && error.err() != CL_MEM_OBJECT_ALLOCATION_FAILURE)
    return TENON_DEVICE_LOST;
  switch (error.err()) {
    case CL_INVALID_BUFFER_SIZE:
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
    case CL_OUT_OF_RESOURCES: return TENON_OUT_OF_MEMORY;
    // A command that ends abnormally may leave its context unusable, and a device reset invalidates contexts and
    // queues.
    case CL_DEVICE_NOT_AVAILABLE:
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
    case CL_INVALID_CONTEXT:
    case CL_INVALID_COMMAND_QUEUE: return TENON_DEVICE_LOST;
    default: return TENON_FAILED;
  }
}

inline Failure MakeFailure(const cl::Error& error) {
  const TenonCode code = GetErrorCode(error);
  const std::string cause = code == TENON_OUT_OF_MEMORY ? "out of device memory: " : "";
  return {code, cause + error.what() + " returned OpenCL error " + std::to_string(error.err())};
}

// Shares a buffer that someone else owns.
inline cl::Buffer RetainBuffer(cl_mem memory) { return cl::Buffer(memory, /*retainObject=*/true); }

}  // namespace tenon::opencl
