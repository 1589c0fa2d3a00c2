#include "driver/settings.h"

#include <algorithm>
#include <bit>

#include "driver/discovery.h"
#include "tenon/plugin/options.hpp"

namespace tenon::opencl {
namespace {

[[noreturn]] void ThrowInvalidOption(const std::string& reason) { throw Failure(TENON_INVALID_INPUT, reason); }

// GPUs that share the host's memory have fewer registers.
Tuning MakeGpuTuning(const cl::Device& device) {
  const int rows = device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() ? 4 : 8;
  return {.group_size = 64, .reduction_group_size = 16, .tile_rows = rows, .tile_columns = 8, .wide_loads = true};
}

// A CPU runs a group's items one after another, so barriers only cost. Six rows fill AVX2's registers.
Tuning MakeCpuTuning(const cl::Device& device) {
  const int rows = device.getInfo<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>() >= 16 ? 8 : 6;
  return {.group_size = 16, .reduction_group_size = 1, .tile_rows = rows, .tile_columns = 16, .wide_loads = false};
}

void RequireDevice(const Settings& settings, const std::string& option, const std::vector<cl::Device>& found) {
  if (std::ranges::contains(found, settings.device)) return;
  const auto listed = std::ranges::find(GetAllDevices(), found.front());
  ThrowInvalidOption("option " + option + " is for another device; " +
                     (listed == GetAllDevices().end()
                          ? "expected one that `tenon plugins` lists"
                          : "ask for opencl:" + std::to_string(listed - GetAllDevices().begin())));
}

void AdoptQueue(Settings& settings) {
  const cl::Context context = settings.queue.getInfo<CL_QUEUE_CONTEXT>();
  if (settings.context() && settings.context != context)
    ThrowInvalidOption(
        "option queue_handle is not of the context in option context_handle; expected a queue of that context");
  if ((settings.queue.getInfo<CL_QUEUE_PROPERTIES>() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    ThrowInvalidOption("option queue_handle runs commands out of order; expected an in-order queue");
  }
  RequireDevice(settings, "queue_handle", {settings.queue.getInfo<CL_QUEUE_DEVICE>()});
  settings.context = context;
}

}  // namespace

Settings::Settings(uint32_t index, const TenonDeviceConfig& config)
    : device(GetAllDevices().at(index)), memory_limit(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>()) {
  const plugin::DeviceOptions options(config, {"context_handle", "queue_handle", "memory_limit", "tuning"});
  memory_limit = std::min(memory_limit, options.GetPositiveInteger("memory_limit").value_or(memory_limit));
  const char* const default_tuning = DescribeDevice(device).kind == TENON_DEVICE_CPU ? "cpu" : "gpu";
  const bool is_cpu_tuning = options.GetChoice("tuning", {"cpu", "gpu"}).value_or(default_tuning) == "cpu";
  tuning = is_cpu_tuning ? MakeCpuTuning(device) : MakeGpuTuning(device);
  if (const auto handle = options.GetPositiveInteger("context_handle")) {
    context = cl::Context(reinterpret_cast<cl_context>(*handle), /*retainObject=*/true);
  }
  if (const auto handle = options.GetPositiveInteger("queue_handle")) {
    queue = cl::CommandQueue(reinterpret_cast<cl_command_queue>(*handle), /*retainObject=*/true);
  }
  if (queue()) AdoptQueue(*this);
  if (context()) RequireDevice(*this, "context_handle", context.getInfo<CL_CONTEXT_DEVICES>());

  const size_t largest_group = std::bit_floor(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>());
  tuning.group_size = static_cast<int>(std::min<size_t>(tuning.group_size, largest_group));
  tuning.reduction_group_size = std::min(tuning.reduction_group_size, tuning.group_size);
  tuning.uses_fp16_gemm = config.precision == TENON_PRECISION_REDUCED &&
                          device.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_khr_fp16") != std::string::npos;
  tuning.correctly_rounded = config.precision == TENON_PRECISION_EXACT &&
                             (device.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
}

}  // namespace tenon::opencl
