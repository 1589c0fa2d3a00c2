#include "core/base/output_file.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <ranges>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/platform/file_io.h"
#include "core/platform/read_file.h"

namespace tenon {
namespace {

bool IsStream(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  return is_character_file(status) || is_fifo(status);
}

Error MakeWriteError(const std::string& path) {
  return MakeInvalidInputError("cannot write {}: {}", QuoteText(path), GetSystemErrorText());
}

bool WriteChunks(std::ofstream file, std::initializer_list<std::string_view> chunks) {
  for (const std::string_view chunk : chunks) file << chunk;
  file.close();
  return file.good();
}

}  // namespace

OutputRecognizer RecognizePrefix(std::string prefix) {
  return [prefix = std::move(prefix)](std::string_view content) {
    auto visible = content | std::views::filter([](unsigned char c) { return std::isspace(c) == 0; });
    return std::ranges::starts_with(visible, prefix);
  };
}

Status CheckOutputPath(const std::string& path, std::string_view kind, const OutputRecognizer& is_earlier_output) {
  if (IsStream(path)) return {};
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path, ignored);
  if (is_symlink(status)) {
    return MakeInvalidInputError("{} is a symbolic link, so it is not overwritten. Choose another path, or remove it.",
                                 QuoteText(path));
  }
  if (exists(status)) {
    const Result<std::string> old = ReadWholeFile(path);
    if (!old.ok() || (!old->empty() && !is_earlier_output(*old))) {
      return MakeInvalidInputError(
          "{} exists and is not {} that Tenon wrote, so it is not overwritten. Choose another path, or remove it.",
          QuoteText(path), kind);
    }
    if (!IsWritable(path)) return MakeWriteError(path);
  }
  const std::filesystem::path directory = std::filesystem::path(path).remove_filename() / ".";
  return IsWritable(directory) ? Status() : MakeWriteError(path);
}

Status WriteOutputFile(const std::string& path, std::initializer_list<std::string_view> chunks) {
  if (IsStream(path)) return WriteChunks(std::ofstream(path), chunks) ? Status() : MakeWriteError(path);
  size_t size = 0;
  for (const std::string_view chunk : chunks) size += chunk.size();
  if (const Status allowed = CheckFileSizeLimit(size); !allowed.ok())
    return AddErrorContext("cannot write " + QuoteText(path), allowed.error());
  const std::string temporary = fmt::format("{}.{:08x}.tmp", path, std::random_device()());
  std::ofstream file(temporary, std::ios::noreplace);
  if (!file) return MakeWriteError(path);
  if (WriteChunks(std::move(file), chunks) && std::rename(temporary.c_str(), path.c_str()) == 0) return {};
  const Error error = MakeWriteError(path);
  std::remove(temporary.c_str());
  return error;
}

}  // namespace tenon
