// File operations. Reads and writes complete or fail, and never raise SIGXFSZ.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "core/platform/file_descriptor.h"
#include "tenon/result.h"

namespace tenon {

struct FileStatus {
  int64_t modification_seconds;
  int64_t modification_nanoseconds;
  size_t bytes;
};

// These three set errno on failure. OpenForReading does not block on a FIFO.
FileDescriptor OpenForReading(const std::string& path, bool follows_symlink = true);
FileDescriptor CreateNewFile(const std::string& path);
bool IsWritable(const std::string& path);

// Returns nullopt unless `path` is a regular file. Does not follow a symbolic link.
std::optional<FileStatus> GetRegularFileStatus(const std::string& path);
// Returns text that changes whenever the file or directory does, without reading it. Empty if `path` does not exist.
std::string GetFileStamp(const std::string& path);
// Sets the modification time with the clock's full resolution, which is finer than the kernel's own timestamps.
void TouchFile(const std::string& path);

// Call before growing a file to `size` bytes: the kernel kills a process that exceeds RLIMIT_FSIZE.
Status CheckFileSizeLimit(size_t size);

// Fails if the file ends before `bytes` is filled.
Status ReadFileRange(const FileDescriptor& file, size_t offset, std::span<std::byte> bytes);
Status WriteFileRange(const FileDescriptor& file, size_t offset, std::span<const std::byte> bytes);

// Passes the contents to `consume` in order, until the end of the file or an error. Returns the number of bytes read.
size_t ReadFileChunks(const FileDescriptor& file, const std::function<void(std::span<const std::byte>)>& consume);

}  // namespace tenon
