// A size-limited directory of files that are found by key. Any number of threads and processes may share it.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "core/base/memory.h"
#include "core/cache/digest.h"
#include "core/platform/file_descriptor.h"

namespace tenon {

class CacheDirectory {
 public:
  using Append = std::function<void(std::span<const std::byte>)>;
  using Writer = std::function<Status(const Append&)>;

  // The first Store creates the directory.
  CacheDirectory(std::string path, size_t max_bytes) : path_(std::move(path)), max_bytes_(max_bytes) {}

  // Mapped, and aligned and padded like all host memory. A corrupt entry is a miss.
  std::optional<SharedBytes> Find(Digest key) const;
  // Stores all that `write` appends, or nothing. Then removes the least recently used entries until the rest fit.
  Status Store(Digest key, const Writer& write) const;

 private:
  std::string GetEntryPathStem(Digest key) const;
  Status WriteEntry(const std::string& entry, Digest key, const Writer& write) const;
  Status WriteContents(const FileDescriptor& file, Digest key, const Writer& write) const;
  void Evict(const std::string& excluded_path) const;

  std::string path_;
  size_t max_bytes_;
};

// The user's cache of device probes and trial loads; nullopt if the user has no home directory.
std::optional<CacheDirectory> FindDeviceCache();

}  // namespace tenon
