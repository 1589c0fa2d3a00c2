// A corrupted cache entry must either miss or return exactly the stored bytes.
#include <algorithm>
#include <filesystem>

#include "core/cache/cache_directory.h"
#include "tests/fuzz/fuzz.h"

namespace tenon::fuzz {
namespace {

constexpr Digest kKey = {1, 2};
constexpr std::string_view kContents = "a compiled partition";

CacheDirectory OpenCacheDirectory() { return {GetScratchDirectory(), size_t{1} << 20}; }

const std::string& GetEntryPath() {
  static const std::string kPath = [] {
    const Status stored = OpenCacheDirectory().Store(kKey, [](const CacheDirectory::Append& append) {
      append(AsBytes(kContents));
      return Status();
    });
    Require(stored.ok() && OpenCacheDirectory().Find(kKey), "a stored entry is found");
    return std::filesystem::directory_iterator(GetScratchDirectory())->path();
  }();
  return kPath;
}

}  // namespace

const std::vector<std::string>& GetExamples() {
  static const std::vector<std::string> kExamples = {ReadFile(GetEntryPath())};
  return kExamples;
}

void TestInput(std::string_view input) {
  const bool is_intact = input == GetExamples()[0];
  WriteFile(GetEntryPath(), input);
  const std::optional<SharedBytes> found = OpenCacheDirectory().Find(kKey);
  Require(found ? std::ranges::equal(found->span(), AsBytes(kContents)) : !is_intact, "only intact entries are found");
}

}  // namespace tenon::fuzz
