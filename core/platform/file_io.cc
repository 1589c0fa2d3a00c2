#include "core/platform/file_io.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <vector>

#include "core/base/errors.h"

namespace tenon {

FileDescriptor OpenForReading(const std::string& path, bool follows_symlink) {
  return FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | (follows_symlink ? 0 : O_NOFOLLOW)));
}

// Not mkostemp, whose mode is 0600 regardless of the umask.
FileDescriptor CreateNewFile(const std::string& path) {
  return FileDescriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
}

bool IsWritable(const std::string& path) { return access(path.c_str(), W_OK) == 0; }

std::optional<FileStatus> GetRegularFileStatus(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileStatus{status.st_mtim.tv_sec, status.st_mtim.tv_nsec, static_cast<size_t>(status.st_size)};
}

std::string GetFileStamp(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return fmt::format("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

void TouchFile(const std::string& path) {
  timespec now = {};
  clock_gettime(CLOCK_REALTIME, &now);
  const timespec times[] = {now, now};
  utimensat(AT_FDCWD, path.c_str(), times, AT_SYMLINK_NOFOLLOW);
}

Status CheckFileSizeLimit(size_t size) {
  rlimit limit = {};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur) return {};
  return MakeError(ErrorCode::kLimitExceeded, "{} bytes exceed the process's file size limit of {}; raise `ulimit -f`",
                   size, limit.rlim_cur);
}

Status ReadFileRange(const FileDescriptor& file, size_t offset, std::span<std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(file.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count == 0)
      return MakeInvalidInputError("the file ends at byte {}; expected {}", offset + done, offset + bytes.size());
    if (count < 0 && errno != EINTR) return MakeInvalidInputError("{}", GetSystemErrorText());
    done += std::max<ssize_t>(count, 0);
  }
  return {};
}

Status WriteFileRange(const FileDescriptor& file, size_t offset, std::span<const std::byte> bytes) {
  TENON_TRY(CheckFileSizeLimit(offset + bytes.size()));
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(file.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) return MakeInvalidInputError("{}", GetSystemErrorText());
    done += std::max<ssize_t>(count, 0);
  }
  return {};
}

size_t ReadFileChunks(const FileDescriptor& file, const std::function<void(std::span<const std::byte>)>& consume) {
  std::vector<std::byte> chunk(size_t{64} << 10);
  off_t offset = 0;
  for (ssize_t count = 0; (count = pread(file.get(), chunk.data(), chunk.size(), offset)) > 0; offset += count) {
    consume(std::span(chunk).first(count));
  }
  return offset;
}

}  // namespace tenon
