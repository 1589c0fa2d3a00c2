// Backs anonymous memory that is about to be written with huge pages, for as long as they are allocated quickly.
//
// One usually takes a tenth of the time of as many small ones. It takes far longer if the kernel must compact memory to
// find it, or if a hypervisor has reclaimed the guest's large free blocks.
#pragma once

#include <cstddef>
#include <span>

namespace tenon {

class HugePages {
 public:
  static constexpr size_t kBytes = size_t{2} << 20;

  HugePages() = default;
  // For the whole huge pages within `untouched`.
  explicit HugePages(std::span<std::byte> untouched);

  // Only requests them, so `pages` may be in use. It is aligned to kBytes.
  static void Request(std::span<std::byte> pages);

  // Touches those that start before `end`. Returns false after a slow one, and the rest then use small pages.
  bool FaultInUpTo(const std::byte* end);

 private:
  std::span<std::byte> untouched_;
};

}  // namespace tenon
