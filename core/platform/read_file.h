// Reads a file into memory. Unlike SharedBytes::MapFile, it keeps no process-wide state.
#pragma once

#include <string>

#include "tenon/result.h"

namespace tenon {

// Fails unless `path` is a regular file.
Result<std::string> ReadWholeFile(const std::string& path);

}  // namespace tenon
