// A driver's threads and locks do not survive fork(), so only the process that loaded the drivers may call them.
#pragma once

namespace tenon::opencl {

// Call before any use of a driver. Throws a Failure with TENON_DEVICE_LOST if IsForkedChild().
void RequireDriverProcess();

// Was this process forked from one that had already used a driver?
bool IsForkedChild();

}  // namespace tenon::opencl
