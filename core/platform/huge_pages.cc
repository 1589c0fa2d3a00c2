#include "core/platform/huge_pages.h"

#include <sys/mman.h>

#include <chrono>
#include <cstdint>

namespace tenon {

HugePages::HugePages(std::span<std::byte> untouched) {
  const size_t skipped = -reinterpret_cast<uintptr_t>(untouched.data()) % kBytes;
  if (untouched.size() < skipped + kBytes) return;
  untouched_ = untouched.subspan(skipped, (untouched.size() - skipped) / kBytes * kBytes);
  Request(untouched_);
}

void HugePages::Request(std::span<std::byte> pages) { madvise(pages.data(), pages.size(), MADV_HUGEPAGE); }

bool HugePages::FaultInUpTo(const std::byte* end) {
  constexpr std::chrono::microseconds kMaxFaultTime(1500);
  while (!untouched_.empty() && untouched_.data() < end) {
    const auto start = std::chrono::steady_clock::now();
    *static_cast<volatile std::byte*>(untouched_.data()) = {};
    untouched_ = untouched_.subspan(kBytes);
    if (std::chrono::steady_clock::now() - start < kMaxFaultTime) continue;
    madvise(untouched_.data(), untouched_.size(), MADV_NOHUGEPAGE);
    untouched_ = {};
    return false;
  }
  return true;
}

}  // namespace tenon
