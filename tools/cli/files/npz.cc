#include "tools/cli/files/npz.h"

#include <zip.h>

#include <memory>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "tools/cli/files/npy.h"

namespace tenon::cli {
namespace {

// Reads to the end, where libzip checks the CRC, and so need not trust the size that the archive claims.
Result<Array> ReadMember(zip_t* archive, zip_int64_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(archive, index, 0), zip_fclose);
  if (member == nullptr) return MakeInvalidInputError("{}", zip_strerror(archive));
  std::vector<std::byte> bytes;
  std::vector<std::byte> chunk(1 << 16);
  while (const zip_int64_t count = zip_fread(member.get(), chunk.data(), chunk.size())) {
    if (count < 0) return MakeInvalidInputError("{}", zip_file_strerror(member.get()));
    bytes.append_range(std::span(chunk).first(count));
  }
  return ParseNpy(bytes);
}

Error MakeOpenError(const std::string& path, int code) {
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  Error failure = MakeInvalidInputError("cannot open {}: {}", QuoteText(path), zip_error_strerror(&error));
  zip_error_fini(&error);
  return failure;
}

}  // namespace

Result<std::map<std::string, Result<Array>>> ReadNpz(const std::string& path) {
  int code = 0;
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
  if (archive == nullptr) return MakeOpenError(path, code);
  std::map<std::string, Result<Array>> arrays;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* file_name = zip_get_name(archive.get(), index, 0);
    std::string name = file_name != nullptr ? file_name : "";
    Result<Array> array = ReadMember(archive.get(), index);
    if (!array.ok()) array = AddErrorContext(fmt::format("{} in {}", QuoteText(name), QuoteText(path)), array.error());
    if (name.ends_with(".npy")) name.resize(name.rfind('.'));
    arrays.emplace(std::move(name), std::move(array));
  }
  return arrays;
}

}  // namespace tenon::cli
