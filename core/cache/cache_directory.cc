#include "core/cache/cache_directory.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <random>
#include <vector>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/platform/environment.h"
#include "core/platform/file_io.h"
#include "schema/cache_generated.h"

namespace tenon {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kVersion = 1;
constexpr size_t kHeaderBytes = 128;

// Matches an entry, or the temporary file that a killed process leaves behind.
bool IsCacheFileName(const std::string& name) {
  constexpr size_t kKeyDigits = 32;
  constexpr size_t kTemporarySuffixLength = std::string_view(".tenon-draft-000000").size();
  if (name.find_first_not_of("0123456789abcdef") != kKeyDigits) return false;
  const std::string suffix = name.substr(kKeyDigits);
  return suffix == ".tenon-cache" || (suffix.starts_with(".tenon-draft-") && suffix.size() == kTemporarySuffixLength);
}

// A name alone does not prove that Tenon wrote the file.
bool HasCacheHeader(const std::string& path) {
  const FileDescriptor file = OpenForReading(path, /*follows_symlink=*/false);
  std::byte start[sizeof(flatbuffers::uoffset_t) + flatbuffers::kFileIdentifierLength];
  return ReadFileRange(file, 0, start).ok() && cache_schema::HeaderBufferHasIdentifier(start);
}

bool IsIntact(const SharedBytes& file, Digest key) {
  if (file.size() < kHeaderBytes) return false;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(file.data()), kHeaderBytes);
  if (!cache_schema::VerifyHeaderBuffer(verifier)) return false;
  const cache_schema::Header& header = *cache_schema::GetHeader(file.data());
  const auto read = [](const cache_schema::Digest* stored) {
    Digest digest;
    std::memcpy(static_cast<void*>(&digest), stored, sizeof digest);  // The verifier allows it to be misaligned.
    return digest;
  };
  return header.version() == kVersion && read(header.key()) == key &&
         read(header.checksum()) == ComputeDigest(file.span().subspan(kHeaderBytes));
}

Status WriteHeader(const FileDescriptor& file, Digest key, Digest checksum) {
  flatbuffers::FlatBufferBuilder builder;
  const cache_schema::Digest stored_key(key.high, key.low);
  const cache_schema::Digest stored_checksum(checksum.high, checksum.low);
  FinishHeaderBuffer(builder, CreateHeader(builder, kVersion, &stored_key, &stored_checksum));
  std::vector<uint8_t> header(builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize());
  header.resize(kHeaderBytes);
  return WriteFileRange(file, 0, std::as_bytes(std::span(header)));
}

}  // namespace

std::string CacheDirectory::GetEntryPathStem(Digest key) const {
  return fmt::format("{}/{:016x}{:016x}", path_, key.high, key.low);
}

std::optional<SharedBytes> CacheDirectory::Find(Digest key) const {
  const std::string path = GetEntryPathStem(key) + ".tenon-cache";
  const Result<SharedBytes> file = SharedBytes::MapFile(path);
  if (!file.ok() || !IsIntact(*file, key)) return std::nullopt;
  TouchFile(path);  // The modification time records the last use.
  return file->Slice(kHeaderBytes, file->size() - kHeaderBytes);
}

// Renaming publishes an entry atomically, and existing mappings of the replaced file stay valid. There is no fsync: an
// entry torn by a power failure fails its checksum.
Status CacheDirectory::Store(Digest key, const Writer& write) const {
  const std::string entry = GetEntryPathStem(key) + ".tenon-cache";
  const Status stored = WriteEntry(entry, key, write);
  if (stored.ok()) TouchFile(entry);
  Evict(entry);
  return stored.ok() ? stored : AddErrorContext("cannot add to the cache in " + QuoteText(path_), stored.error());
}

Status CacheDirectory::WriteEntry(const std::string& entry, Digest key, const Writer& write) const {
  std::error_code error;
  if (const fs::file_status status = fs::symlink_status(entry, error); exists(status) && !is_regular_file(status)) {
    return MakeInvalidInputError("{} exists and is not a regular file, so it is not replaced", QuoteText(entry));
  }
  fs::create_directories(path_, error);
  const std::string temporary_path =
      fmt::format("{}.tenon-draft-{:06x}", GetEntryPathStem(key), std::random_device()() & 0xffffff);
  const FileDescriptor file = CreateNewFile(temporary_path);
  if (!file) return MakeInvalidInputError("{}", error ? error.message() : GetSystemErrorText());
  Status status = WriteContents(file, key, write);
  if (status.ok() && std::rename(temporary_path.c_str(), entry.c_str()) != 0)
    status = MakeInvalidInputError("{}", GetSystemErrorText());
  if (!status.ok()) std::remove(temporary_path.c_str());
  return status;
}

Status CacheDirectory::WriteContents(const FileDescriptor& file, Digest key, const Writer& write) const {
  TENON_TRY(WriteHeader(file, key, {}));  // So that Evict recognizes the temporary file of a process that was killed.
  Hasher checksum;
  size_t size = kHeaderBytes;
  Status written;
  TENON_TRY(write([&](std::span<const std::byte> bytes) {
    if (written.ok() && bytes.size() > max_bytes_ - std::min(size, max_bytes_)) {
      written = MakeError(ErrorCode::kLimitExceeded,
                          "the entry exceeds the cache's limit of {} bytes; raise cache_bytes", max_bytes_);
    }
    if (!written.ok()) return;
    written = WriteFileRange(file, size, bytes);
    checksum.Append(bytes);
    size += bytes.size();
  }));
  TENON_TRY(written);
  return WriteHeader(file, key, checksum.digest());
}

void CacheDirectory::Evict(const std::string& excluded_path) const {
  std::vector<std::tuple<int64_t, int64_t, size_t, std::string>> files;  // Time of last use, size and path.
  size_t total = 0;
  std::error_code error;
  for (fs::directory_iterator each(path_, error), end; !error && each != end; each.increment(error)) {
    const std::string name = each->path().filename();
    const std::string path = path_ + "/" + name;
    const std::optional<FileStatus> status = IsCacheFileName(name) ? GetRegularFileStatus(path) : std::nullopt;
    if (!status) continue;
    total += status->bytes;
    if (path != excluded_path)
      files.emplace_back(status->modification_seconds, status->modification_nanoseconds, status->bytes, path);
  }
  if (total <= max_bytes_) return;
  std::erase_if(files, [&](const auto& file) {
    const auto& [seconds, nanoseconds, bytes, path] = file;
    if (HasCacheHeader(path)) return false;
    total -= bytes;
    return true;
  });
  std::ranges::sort(files);
  for (const auto& [seconds, nanoseconds, bytes, path] : files) {
    if (total <= max_bytes_) break;
    std::remove(path.c_str());
    total -= bytes;
  }
}

std::optional<CacheDirectory> FindDeviceCache() {
  constexpr size_t kMaxCacheBytes = size_t{128} << 10;
  for (const auto& [variable, suffix] : {std::pair("XDG_CACHE_HOME", ""), std::pair("HOME", "/.cache")}) {
    const std::string directory = GetTrustedEnvironmentVariable(variable);
    if (directory.starts_with('/')) return CacheDirectory(directory + suffix + "/tenon/devices", kMaxCacheBytes);
  }
  return std::nullopt;
}

}  // namespace tenon
