// Iteration counts for the long-running tests.
#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <string>

namespace tenon::testing {

inline bool IsSanitized() { return dlsym(RTLD_DEFAULT, "__asan_init") != nullptr; }

// Returns the value of `variable` if it is set. Otherwise returns `default_count`, divided by 20 under
// AddressSanitizer.
inline int GetIterationCount(const char* variable, int default_count) {
  if (const char* override_text = std::getenv(variable)) return std::stoi(override_text);
  return IsSanitized() ? default_count / 20 : default_count;
}

}  // namespace tenon::testing
