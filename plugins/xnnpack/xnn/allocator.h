// XNNPACK's large allocations come from the host, so that they count against the session's memory limit.
#pragma once

#include <xnnpack.h>

namespace tenon::xnnpack {

const xnn_allocator* GetHostAllocator();

}  // namespace tenon::xnnpack
