#include "tests/fuzz/fuzz.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace tenon::fuzz {

void Require(bool condition, std::string_view invariant, std::string_view detail) {
  if (condition) return;
  fmt::print(stderr, "ERROR: invariant violated: {}. {}\n", invariant, detail);
  std::abort();
}

void RequireWellFormedError(const Error& error) {
  Require(error.code != ErrorCode::kInternal, "invalid input does not cause an internal error", error.message);
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
  Require(!error.message.empty() && std::ranges::none_of(error.message, is_control), "an error is a line of text",
          error.message);
}

const std::string& GetScratchDirectory() {
  static const struct TemporaryDirectory {
    TemporaryDirectory() { Require(mkdtemp(path.data()) != nullptr, "a temporary directory can be created"); }
    ~TemporaryDirectory() { std::filesystem::remove_all(path); }
    std::string path = std::filesystem::temp_directory_path() / "tenon-fuzz-XXXXXX";
  } kDirectory;
  return kDirectory.path;
}

std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator(file), {}};
}

void WriteFile(const std::string& path, std::string_view content) {
  std::filesystem::remove(path);  // Some file systems write a file out whenever it is truncated.
  std::ofstream(path, std::ios::binary) << content;
}

}  // namespace tenon::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tenon::fuzz::TestInput({reinterpret_cast<const char*>(data), size});
  return 0;
}
