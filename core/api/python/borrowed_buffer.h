// Python memory as a Buffer that a session can be bound to.
#pragma once

#include "core/api/python/bindings.h"

namespace tenon::python {

// Shares the memory of `value`, which must be writable and contiguous, and keeps it alive. None gives an empty Buffer.
// Raises for an array whose type is neither `type` nor uint8. `name` is for the message.
Buffer BorrowBuffer(nb::handle value, DataType type, nb::handle name);

}  // namespace tenon::python
