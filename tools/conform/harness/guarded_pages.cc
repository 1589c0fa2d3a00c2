#include "tools/conform/harness/guarded_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <mutex>
#include <tuple>

#include "core/base/memory.h"
#include "tools/conform/harness/progress_state.h"

namespace tenon::conform {
namespace {

constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
const size_t kPageBytes = sysconf(_SC_PAGESIZE);
const size_t kGuardBytes = 2 * kPageBytes;

struct Record {
  std::span<std::byte> bytes;
  bool is_mapped;
  FixedText<48> label;
};

std::mutex pages_mutex;
size_t used_bytes = 0;
std::array<Record, 1024> records;  // A ring buffer of the most recent mappings.
size_t record_count = 0;

// Reserves address space without committing memory.
std::span<std::byte> GetReservedRange() {
  static const auto kReservation = [] {
    for (size_t bytes = size_t{1} << 36; bytes >= size_t{1} << 28; bytes /= 2) {
      void* start = mmap(nullptr, bytes, PROT_NONE, kPrivate, -1, 0);
      if (start != MAP_FAILED) return std::span(static_cast<std::byte*>(start), bytes);
    }
    throw std::bad_alloc();
  }();
  return kReservation;
}

// Runs in a signal handler, so it must not allocate.
void RecordInvalidAccess(Rule rule, const char* action, const Record& record, const char* suffix) {
  SharedProgressState::Entry& entry =
      SharedProgressState::GetCurrent().entry(SharedProgressState::GetCurrent().check_index);
  std::array<char, 128> text = {};
  std::snprintf(text.data(), text.size(), "the plugin %s %s%s", action, record.label.c_str(), suffix);
  entry.rule = rule;
  entry.detail.Set(text.data());
}

void HandleSegmentationFault(int signal, siginfo_t* fault, void* /*context*/) {
  const auto* address = static_cast<const std::byte*>(fault->si_addr);
  for (size_t age = std::min(record_count, records.size()); age > 0; --age) {
    const Record& record = records[(record_count - age) % records.size()];
    const std::byte* begin = record.bytes.data();
    const std::byte* end = begin + record.bytes.size();
    if (address < begin - kGuardBytes || address >= end + kGuardBytes) continue;
    if (!record.is_mapped) {
      RecordInvalidAccess(Rule::kBorrowedLifetime, "used", record, " after its lifetime ended");
    } else if (address < begin || address >= end) {
      RecordInvalidAccess(Rule::kBounds, address < begin ? "read or wrote before" : "read or wrote past the end of",
                          record, "");
    } else {
      RecordInvalidAccess(Rule::kReadOnly, "wrote to", record, "");
    }
  }
  std::raise(signal);
}

}  // namespace

GuardedPages::GuardedPages(size_t bytes, std::string_view label, size_t alignment) {
  alignment = std::max(alignment, kPageBytes);
  bytes = AlignUp(std::max<size_t>(bytes, 1), alignment);
  const std::scoped_lock lock(pages_mutex);
  const auto base = reinterpret_cast<uintptr_t>(GetReservedRange().data());
  const size_t start = AlignUp(base + used_bytes + kGuardBytes, alignment) - base;
  if (start + bytes + kGuardBytes > GetReservedRange().size()) throw std::bad_alloc();
  used_bytes = start + bytes + kGuardBytes;
  bytes_ = GetReservedRange().subspan(start, bytes);
  constexpr int kPopulated = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE;
  if (mmap(bytes_.data(), bytes, PROT_READ | PROT_WRITE, kPopulated, -1, 0) == MAP_FAILED) throw std::bad_alloc();
  record_ = record_count++ % records.size();
  records[record_] = {bytes_, true};
  records[record_].label.Set(label);
}

GuardedPages::~GuardedPages() {
  if (bytes_.empty()) return;
  const std::scoped_lock lock(pages_mutex);
  if (records[record_].bytes.data() == bytes_.data()) records[record_].is_mapped = false;
  // On failure the pages stay accessible, and a use after release goes undetected.
  std::ignore = mmap(bytes_.data(), bytes_.size(), PROT_NONE, kPrivate | MAP_FIXED, -1, 0);
}

void GuardedPages::SetWritable(bool writable) const {
  mprotect(bytes_.data(), bytes_.size(), writable ? PROT_READ | PROT_WRITE : PROT_READ);
}

size_t GuardedPages::GetMark() { return used_bytes; }
void GuardedPages::Rewind(size_t mark) { used_bytes = mark; }

void GuardedPages::RecycleAddresses() {
  if (used_bytes > GetReservedRange().size() / 2) used_bytes = 0;
}

void InstallFaultHandler() {
  struct sigaction action = {};
  action.sa_sigaction = HandleSegmentationFault;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
  sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace tenon::conform
