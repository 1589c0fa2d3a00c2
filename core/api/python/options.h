// Options from keyword arguments.
#pragma once

#include "core/api/python/bindings.h"

namespace tenon::python {

struct PythonOptions : Options {
  nb::list callbacks;  // Owns the Python objects that `on_event` and `custom_operators` borrow.
};

// A keyword that is None keeps its default. Raises TypeError for one that is unknown or of the wrong type.
PythonOptions ReadOptions(const nb::kwargs& keywords);

// Encodes a str, bytes or os.PathLike.
std::string EncodePath(nb::handle path);

std::chrono::milliseconds ToMilliseconds(double seconds);

}  // namespace tenon::python
