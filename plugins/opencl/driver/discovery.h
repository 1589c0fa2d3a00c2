// Finds the machine's devices, and says what each is like.
#pragma once

#include <vector>

#include "driver/bindings.h"
#include "tenon/plugin.hpp"

namespace tenon::opencl {

// Every device of every platform. The first call loads the drivers.
const std::vector<cl::Device>& GetAllDevices();

plugin::DeviceInfo DescribeDevice(const cl::Device& device);
TenonCostExtension EstimateCost(const cl::Device& device);

}  // namespace tenon::opencl
