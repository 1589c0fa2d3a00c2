#include "core/platform/mapped_pages.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <ctime>
#include <future>
#include <map>
#include <mutex>
#include <ranges>
#include <thread>
#include <tuple>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/platform/file_io.h"
#include "core/platform/file_lease.h"

namespace tenon {
namespace {

// Reading this much takes about as long as starting the monitor thread.
constexpr size_t kMaxSmallFileBytes = size_t{256} << 10;

struct FileMapping {
  std::string path;
  std::span<std::byte> pages;
  timespec modification_time;
  FileDescriptor file;         // Open for as long as the mapping depends on a lease.
  bool is_file_backed = true;  // If not, dropping a page would lose its contents.
  bool is_lost = false;        // The contents are no longer those that were opened.
};

bool IsFileModified(const FileMapping& mapping) {
  struct stat status{};
  return fstat(mapping.file.get(), &status) != 0 || std::cmp_not_equal(status.st_size, mapping.pages.size()) ||
         status.st_mtim.tv_sec != mapping.modification_time.tv_sec ||
         status.st_mtim.tv_nsec != mapping.modification_time.tv_nsec;
}

bool TryMapFileAt(std::span<std::byte> pages, const FileDescriptor& file) {
  return mmap(pages.data(), pages.size(), PROT_READ, MAP_PRIVATE | MAP_FIXED, file.get(), 0) != MAP_FAILED;
}

// Unlike anonymous memory, the pages of an unlinked file can be dropped and reclaimed. /var/tmp is on disk.
bool TryCopyToTemporaryFile(const FileMapping& mapping) {
  const auto size = static_cast<off_t>(mapping.pages.size());
  if (!CheckFileSizeLimit(size).ok()) return false;
  const FileDescriptor copy(open("/var/tmp", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  for (off_t offset = 0; offset < size;) {
    if (sendfile(copy.get(), mapping.file.get(), &offset, size - offset) <= 0) return false;
  }
  return TryMapFileAt(mapping.pages, copy);
}

Status CopyToAnonymousMemory(const FileMapping& mapping) {
  const size_t size = mapping.pages.size();
  if (size == 0) return {};
  void* copy = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (copy == MAP_FAILED) return MakeError(ErrorCode::kOutOfMemory, "{}", GetSystemErrorText());
  Status status = ReadFileRange(mapping.file, 0, {static_cast<std::byte*>(copy), size});
  if (status.ok() && (mprotect(copy, size, PROT_READ) != 0 ||
                      mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, mapping.pages.data()) == MAP_FAILED)) {
    status = MakeError(ErrorCode::kOutOfMemory, "{}", GetSystemErrorText());
  }
  if (!status.ok()) munmap(copy, size);
  return status;
}

// The replacement is atomic, so other threads may be reading the pages.
Status ReplaceWithPrivateCopy(FileMapping& mapping) {
  mapping.is_file_backed = mapping.pages.size() > kMaxSmallFileBytes && TryCopyToTemporaryFile(mapping);
  return mapping.is_file_backed ? Status() : CopyToAnonymousMemory(mapping);
}

class MappingRegistry {
 public:
  Status Add(FileMapping mapping) {
    std::unique_lock lock(mutex_);
    if (mapping.pages.size() <= kMaxSmallFileBytes || !TryMapUnderLease(mapping)) {
      lock.unlock();
      TENON_TRY(ReplaceWithPrivateCopy(mapping));
      if (IsFileModified(mapping))
        return MakeInvalidInputError("the file was modified while it was being read. Open it again.");
      mapping.file = FileDescriptor();
      lock.lock();
    }
    const std::byte* start = mapping.pages.data();
    mappings_.emplace(start, std::move(mapping));
    return {};
  }

  void Remove(const std::byte* start) {
    const std::scoped_lock lock(mutex_);
    const auto removed = mappings_.extract(start);
    if (!removed) return;
    if (removed.mapped().is_lost) --unverified_count_;
    if (!removed.mapped().file) return;
    ReleaseLease(removed.mapped().file);
    WakeMonitor();
  }

  void DropPages(std::span<const std::byte> bytes) {
    // A page fault also maps the neighbouring pages, so those are dropped too. Small constants are not worth a system
    // call.
    constexpr uintptr_t kFaultAround = uintptr_t{64} << 10;
    if (bytes.size() < kFaultAround / 4) return;
    const std::scoped_lock lock(mutex_);
    const auto next = mappings_.upper_bound(bytes.data());
    if (next == mappings_.begin()) return;
    const FileMapping& mapping = std::prev(next)->second;
    const auto address = reinterpret_cast<uintptr_t>(bytes.data());
    const auto start = reinterpret_cast<uintptr_t>(mapping.pages.data());
    const uintptr_t end = start + mapping.pages.size();
    if (address >= end || !mapping.is_file_backed) return;
    const uintptr_t first = std::max(start, address / kFaultAround * kFaultAround);
    const uintptr_t last = std::min(end, (address + bytes.size() + kFaultAround - 1) / kFaultAround * kFaultAround);
    madvise(reinterpret_cast<void*>(first), last - first, MADV_DONTNEED);
  }

  Status Check() {
    PollLeases();
    if (unverified_count_ == 0) return {};
    const std::scoped_lock lock(mutex_);
    for (const FileMapping& mapping : mappings_ | std::views::values) {
      if (!mapping.is_lost) continue;
      return MakeInvalidModelError(
          "{} was modified while in use, before its contents could be copied. Destroy the models and sessions that use "
          "it, then open it again.",
          QuoteText(mapping.path));
    }
    return {};
  }

  // A child has no monitor thread, so no mapping that it inherits may depend on a lease.
  void PrepareForFork() {
    mutex_.lock();
    for (FileMapping& mapping : mappings_ | std::views::values) {
      if (mapping.file) DetachFromFile(mapping);
    }
    WakeMonitor();
  }
  void ResumeAfterFork(bool is_child) {
    if (is_child) monitor_thread_ = 0;
    mutex_.unlock();
  }

 private:
  // A suspended process can miss a lease's timeout, and then resume a call before the monitor thread has run. The
  // timeout is at least a second, so polling once in each second notices that before the call returns.
  void PollLeases() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (now.tv_sec == last_poll_second_) return;
    const std::scoped_lock lock(mutex_);
    if (!DetachBrokenLeases()) WakeMonitor();
    last_poll_second_ = now.tv_sec;
  }

  // Returns whether any mapping still depends on a lease.
  bool DetachBrokenLeases() {
    bool has_leases = false;
    for (FileMapping& mapping : mappings_ | std::views::values) {
      if (mapping.file && IsLeaseBroken(mapping.file)) DetachFromFile(mapping);
      if (mapping.file) has_leases = true;
    }
    return has_leases;
  }

  bool TryMapUnderLease(const FileMapping& mapping) {
    if (monitor_thread_ == 0 && !TryStartMonitor()) return false;
    const bool is_leased = TryAcquireLease(mapping.file, monitor_thread_);
    if (is_leased && !IsFileModified(mapping) && TryMapFileAt(mapping.pages, mapping.file)) return true;
    if (is_leased) ReleaseLease(mapping.file);
    WakeMonitor();
    return false;
  }

  void DetachFromFile(FileMapping& mapping) {
    ++unverified_count_;
    const bool is_copied = ReplaceWithPrivateCopy(mapping).ok();
    if (!is_copied) {  // Reading zeros does not raise SIGBUS, as reading a truncated file does.
      std::ignore =
          mmap(mapping.pages.data(), mapping.pages.size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    }
    const bool was_leased = ReleaseLease(mapping.file);
    mapping.is_lost = !is_copied || (!was_leased && IsFileModified(mapping));
    mapping.file = FileDescriptor();
    if (!mapping.is_lost) --unverified_count_;
  }

  bool TryStartMonitor() {
    std::promise<pid_t> thread_id;
    std::future<pid_t> started = thread_id.get_future();
    try {
      std::thread(&MappingRegistry::RunMonitor, this, std::move(thread_id)).detach();
    } catch (const std::system_error&) {
      return false;
    }
    monitor_thread_ = started.get();
    return true;
  }

  // Runs until no mapping depends on a lease.
  void RunMonitor(std::promise<pid_t> thread_id) {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_SETMASK, &signals, nullptr);
    thread_id.set_value(gettid());
    sigemptyset(&signals);
    sigaddset(&signals, kLeaseBreakSignal);
    for (bool has_leases = true; has_leases;) {
      sigwaitinfo(&signals, nullptr);
      const std::scoped_lock lock(mutex_);
      has_leases = DetachBrokenLeases();
      if (!has_leases) monitor_thread_ = 0;
    }
  }

  void WakeMonitor() const {
    if (monitor_thread_ != 0) tgkill(getpid(), monitor_thread_, kLeaseBreakSignal);
  }

  std::mutex mutex_;
  std::map<const std::byte*, FileMapping> mappings_;  // By start address.
  pid_t monitor_thread_ = 0;
  std::atomic<time_t> last_poll_second_ = 0;
  std::atomic<int> unverified_count_ = 0;  // Mappings that are lost or are being copied.
};

// Never destroyed, since a model in a static variable may outlive it.
MappingRegistry& GetMappingRegistry() {
  static MappingRegistry& registry = *new MappingRegistry;
  return registry;
}

[[gnu::constructor]] void RegisterMappingForkHandlers() {
  GetMappingRegistry();
  pthread_atfork([] { GetMappingRegistry().PrepareForFork(); }, [] { GetMappingRegistry().ResumeAfterFork(false); },
                 [] { GetMappingRegistry().ResumeAfterFork(true); });
}

}  // namespace

Result<MappedFile> MapReadOnlyFile(const std::string& path, size_t padding) {
  FileDescriptor file = OpenForReading(path);
  if (!file) return MakeError(ErrorCode::kNotFound, "cannot open {}: {}", QuoteText(path), GetSystemErrorText());
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return MakeInvalidInputError("cannot read {}: the path is not a regular file", QuoteText(path));
  }
  // The file is mapped over a slightly longer range of zeros, which provides the padding.
  const auto size = static_cast<size_t>(status.st_size);
  void* range = mmap(nullptr, size + padding, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (range == MAP_FAILED)
    return MakeError(ErrorCode::kOutOfMemory, "cannot map {}: {}", QuoteText(path), GetSystemErrorText());
  const std::span pages(static_cast<std::byte*>(range), size);
  std::shared_ptr<void> owner(range, [pages, padding](void* start) {
    GetMappingRegistry().Remove(pages.data());
    munmap(start, pages.size() + padding);
  });
  const Status added = GetMappingRegistry().Add({path, pages, status.st_mtim, std::move(file)});
  if (!added.ok()) return AddErrorContext("cannot read " + QuoteText(path), added.error());
  return MappedFile{std::move(owner), pages};
}

void DropMappedPages(std::span<const std::byte> bytes) { GetMappingRegistry().DropPages(bytes); }

Status CheckMappedFiles() { return GetMappingRegistry().Check(); }

}  // namespace tenon
