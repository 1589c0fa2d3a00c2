// A small model that exercises every execution path of a session.
#pragma once

#include <string>

#include "tests/support/test_graph.h"

namespace tenon::testing {

// Convolutions, shape arithmetic, a loop, a variable, and an output whose size depends on data.
Model BuildStreamingModel();

// Returns the input's type and shape. The model rejects a height or width below 3.
std::string FormatImageType(int64_t batch, int64_t height, int64_t width);

// The accelerators that are always built: the reference, a dynamic-shape plugin, and a fixed-shape plugin with device
// memory.
inline constexpr const char* kAccelerators[] = {"reference", "xnnpack", "example_npu"};

}  // namespace tenon::testing
