// Measures and limits this process's resource usage.
#pragma once

#include <sys/resource.h>

#include <array>
#include <cstdint>

namespace tenon::conform {

struct ResourceUsage {
  const char* unit;
  int64_t amount;
  double min_leak_per_cycle;  // The smallest growth per cycle that counts as a leak.
  int64_t leak_threshold;     // Total growth that no cache can explain.
};
std::array<ResourceUsage, 4> MeasureUsage();
int64_t GetHeapBytes();

// Makes malloc overwrite blocks on allocation and on release.
void SetHeapPoisoning(bool on);

// While it exists, large allocations fail, so that huge sizes cannot exhaust the machine's memory.
class ScopedMemoryLimit {
 public:
  ScopedMemoryLimit();
  ScopedMemoryLimit(const ScopedMemoryLimit&) = delete;
  ScopedMemoryLimit& operator=(const ScopedMemoryLimit&) = delete;
  ~ScopedMemoryLimit();

  // False under a sanitizer, which aborts when an allocation fails.
  static bool IsSupported();

 private:
  rlimit before_ = {};
};

}  // namespace tenon::conform
