#include "tests/plugins/opencl/driver_spy.h"

#include <dlfcn.h>

#include <mutex>
#include <string_view>
#include <utility>

namespace tenon::testing {
namespace {

std::mutex calls_mutex;
DriverCalls calls;
std::atomic<cl_int> launch_error = CL_SUCCESS;
std::atomic<cl_int> allocation_error = CL_SUCCESS;
std::atomic<cl_int> wait_error = CL_SUCCESS;
std::atomic<cl_int> queue_error = CL_SUCCESS;
std::atomic<bool> blocks_next_launch = false;
std::atomic<cl_event> blocking_event = nullptr;

template <class Number>
void IncrementCounter(Number DriverCalls::* counter, Number amount = 1) {
  const std::lock_guard lock(calls_mutex);
  calls.*counter += amount;
}

void BlockQueue(cl_command_queue queue) {
  cl_context context = nullptr;
  clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr);
  cl_event event = clCreateUserEvent(context, nullptr);
  clEnqueueBarrierWithWaitList(queue, 1, &event, nullptr);
  blocking_event = event;
  blocking_event.notify_all();
}

}  // namespace

DriverCalls CountDriverCalls(const std::function<void()>& action) {
  calls = {};
  action();
  return calls;
}

void FailNextLaunch(cl_int error) { launch_error = error; }
void FailNextAllocation(cl_int error) { allocation_error = error; }
void FailNextWait(cl_int error) { wait_error = error; }
void FailNextQueueCreation(cl_int error) { queue_error = error; }

LaunchBlocker::LaunchBlocker() {
  blocks_next_launch = true;
  watchdog_ = std::async(std::launch::async, [this, released = released_.get_future()] {
    if (released.wait_for(std::chrono::seconds(60)) == std::future_status::timeout) Release();
  });
}

LaunchBlocker::~LaunchBlocker() { Release(); }

void LaunchBlocker::WaitForBlockedLaunch() const { blocking_event.wait(nullptr); }

bool LaunchBlocker::Release() {
  if (is_released_.exchange(true)) return false;
  blocks_next_launch = false;
  if (cl_event event = blocking_event.exchange(nullptr)) {
    clSetUserEventStatus(event, CL_COMPLETE);
    clReleaseEvent(event);
  }
  released_.set_value();
  return true;
}

#define REAL(function) reinterpret_cast<decltype(&function)>(dlsym(RTLD_NEXT, #function))

extern "C" {

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count, const cl_device_id* devices,
                           void (*notify)(const char*, const void*, size_t, void*), void* data, cl_int* error) {
  IncrementCounter(&DriverCalls::contexts);
  return REAL(clCreateContext)(properties, count, devices, notify, data, error);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                                      cl_int* error) {
  if (const cl_int failure = queue_error.exchange(CL_SUCCESS)) {
    *error = failure;
    return nullptr;
  }
  return REAL(clCreateCommandQueue)(context, device, properties, error);
}

cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
  const cl_int status = REAL(clWaitForEvents)(count, events);
  const cl_int failure = wait_error.exchange(CL_SUCCESS);
  return failure != CL_SUCCESS ? failure : status;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts, const size_t* lengths,
                                     cl_int* error) {
  IncrementCounter(&DriverCalls::sources);
  return REAL(clCreateProgramWithSource)(context, count, texts, lengths, error);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                      void (*notify)(cl_program, void*), void* data) {
  IncrementCounter(&DriverCalls::builds);
  if (std::string_view(options).contains("-cl-fp32-correctly-rounded-divide-sqrt"))
    IncrementCounter(&DriverCalls::correctly_rounded_builds);
  return REAL(clBuildProgram)(program, count, devices, options, notify, data);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host, cl_int* error) {
  IncrementCounter(&DriverCalls::allocations);
  if (const cl_int failure = allocation_error.exchange(CL_SUCCESS)) {
    *error = failure;
    return nullptr;
  }
  return REAL(clCreateBuffer)(context, flags, bytes, host, error);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
                              const size_t* items, const size_t* group, cl_uint waits, const cl_event* after,
                              cl_event* event) {
  IncrementCounter(&DriverCalls::launches);
  if (const cl_int error = launch_error.exchange(CL_SUCCESS)) return error;
  if (blocks_next_launch.exchange(false)) BlockQueue(queue);
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, items, group, waits, after, event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes,
                            const void* from, cl_uint waits, const cl_event* after, cl_event* event) {
  IncrementCounter(&DriverCalls::uploaded, bytes);
  return REAL(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, bytes, from, waits, after, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes, void* to,
                           cl_uint waits, const cl_event* after, cl_event* event) {
  IncrementCounter(&DriverCalls::downloaded, bytes);
  return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, bytes, to, waits, after, event);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
                           size_t bytes, cl_uint waits, const cl_event* after, cl_event* event) {
  IncrementCounter(&DriverCalls::copied_on_device, bytes);
  return REAL(clEnqueueCopyBuffer)(queue, from, to, from_offset, to_offset, bytes, waits, after, event);
}

}  // extern "C"

}  // namespace tenon::testing
