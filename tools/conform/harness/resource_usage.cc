#include "tools/conform/harness/resource_usage.h"

#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

// Sanitizers replace malloc, and keep their own count.
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();

namespace tenon::conform {
namespace {

bool IsSanitized() { return __sanitizer_get_current_allocated_bytes != nullptr; }

enum class Mapped : uint8_t { kAll = 0, kData = 5 };  // Columns of statm.

int64_t GetMappedBytes(Mapped which) {
  std::ifstream file("/proc/self/statm");
  int64_t pages = 0;
  for (int column = 0; column <= static_cast<int>(which); ++column) file >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

int64_t CountDirectoryEntries(const char* directory) {
  std::error_code ignored;
  return std::distance(std::filesystem::directory_iterator(directory, ignored), {});
}

}  // namespace

int64_t GetHeapBytes() {
  if (IsSanitized()) return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

std::array<ResourceUsage, 4> MeasureUsage() {
  return {{{"threads", CountDirectoryEntries("/proc/self/task"), 0.25, 200},
           {"file descriptors", CountDirectoryEntries("/proc/self/fd"), 0.25, 200},
           {"bytes of heap", GetHeapBytes(), 4, 256 << 20},
           {"bytes of mappings", IsSanitized() ? 0 : GetMappedBytes(Mapped::kAll), 2048, int64_t{2} << 30}}};
}

void SetHeapPoisoning(bool on) { mallopt(M_PERTURB, on ? 0x81 : 0); }

ScopedMemoryLimit::ScopedMemoryLimit() {
  constexpr rlim_t kHeadroom = 256 << 20;
  SetHeapPoisoning(false);
  getrlimit(RLIMIT_DATA, &before_);
  const rlimit limit = {std::min<rlim_t>(GetMappedBytes(Mapped::kData) + kHeadroom, before_.rlim_cur),
                        before_.rlim_max};
  setrlimit(RLIMIT_DATA, &limit);
}

ScopedMemoryLimit::~ScopedMemoryLimit() {
  setrlimit(RLIMIT_DATA, &before_);
  SetHeapPoisoning(true);
}

bool ScopedMemoryLimit::IsSupported() { return !IsSanitized(); }

}  // namespace tenon::conform
