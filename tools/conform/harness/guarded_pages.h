// Memory between guard pages, at addresses that are not reused, so that an overrun or a use after release faults.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

namespace tenon::conform {

class GuardedPages {
 public:
  // At least `bytes` of zeros, which start and end on a multiple of `alignment`. `label` names them in a crash report.
  GuardedPages(size_t bytes, std::string_view label, size_t alignment = 1);
  GuardedPages(GuardedPages&& other) noexcept : bytes_(std::exchange(other.bytes_, {})), record_(other.record_) {}
  GuardedPages& operator=(GuardedPages&&) = delete;
  ~GuardedPages();

  std::span<std::byte> bytes() const { return bytes_; }
  void SetWritable(bool writable) const;

  // After Rewind(GetMark()), the same allocations get the same addresses. The earlier pages must have been destroyed.
  static size_t GetMark();
  static void Rewind(size_t mark);
  // Prevents exhaustion of the reserved address space. No GuardedPages may exist.
  static void RecycleAddresses();

 private:
  std::span<std::byte> bytes_;
  size_t record_;
};

// Installs a SIGSEGV handler that records in SharedProgressState which GuardedPages were accessed.
void InstallFaultHandler();

}  // namespace tenon::conform
