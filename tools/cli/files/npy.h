// NumPy's .npy format.
#pragma once

#include "tenon/session.h"
#include "tools/cli/files/array.h"

namespace tenon::cli {

// Takes either byte order, and C or Fortran order.
Result<Array> ParseNpy(std::span<const std::byte> file);

bool IsNumpyType(DataType type);
// The text that precedes the tensor's bytes.
std::string FormatNpyHeader(DataType type, std::span<const int64_t> shape);
// FormatNpyHeader formats its dictionary differently from numpy.save, which distinguishes an earlier output from a
// user's array.
bool HasOwnNpyHeader(std::string_view file);

}  // namespace tenon::cli
