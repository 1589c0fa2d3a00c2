#include "core/platform/read_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/platform/file_io.h"

namespace tenon {

Result<std::string> ReadWholeFile(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // A FIFO must not block.
  if (!file) return MakeError(ErrorCode::kNotFound, "cannot open {}: {}", QuoteText(path), GetSystemErrorText());
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return MakeInvalidInputError("cannot read {}: the path is not a regular file", QuoteText(path));
  }
  std::string content(status.st_size, '\0');
  const Status result = ReadFileRange(file, 0, std::as_writable_bytes(std::span(content)));
  if (!result.ok()) return AddErrorContext("cannot read " + QuoteText(path), result.error());
  return content;
}

}  // namespace tenon
