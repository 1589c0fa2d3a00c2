#include "tools/cli/files/output_directory.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <ranges>
#include <set>

#include "core/base/errors.h"
#include "core/base/output_file.h"
#include "core/base/text.h"
#include "tools/cli/files/npy.h"
#include "tools/cli/text/json.h"

namespace tenon::cli {
namespace {

// Distinct, and safe as file names whatever the model calls its outputs.
std::vector<std::string> MakeStems(std::span<const TensorInfo> outputs) {
  constexpr size_t kMaxLength = 120;
  std::set<std::string> used;
  std::vector<std::string> stems;
  for (const TensorInfo& output : outputs) {
    std::string base = output.name.empty() ? "output" : output.name.substr(0, kMaxLength);
    std::ranges::replace_if(base, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    std::string& stem = stems.emplace_back(base);
    for (int copy = 2; !used.insert(stem).second; ++copy) stem = fmt::format("{}-{}", base, copy);
  }
  return stems;
}

// Raw bytes have no header, so the checksum in their description is what identifies them as an earlier output.
std::string ComputeChecksum(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

Status CheckTensorPath(const std::string& path, DataType type, std::span<const std::string> input_paths) {
  for (const std::string& input : input_paths) {
    if (std::error_code ignored; std::filesystem::equivalent(path, input, ignored)) {
      return MakeInvalidInputError("{} is an input of this run, so it is not overwritten. Choose another --output-dir.",
                                   QuoteText(path));
    }
  }
  if (IsNumpyType(type)) return CheckOutputPath(path, "an array", HasOwnNpyHeader);
  TENON_TRY(CheckOutputPath(path + ".json", "a description", RecognizePrefix(R"({"format":"tenon-raw")")));
  return CheckOutputPath(path, "an array", [&](std::string_view content) {
    Json description = Json::parse(std::ifstream(path + ".json"), nullptr, /*allow_exceptions=*/false);
    return description.is_object() && description["xxh3"] == ComputeChecksum(content);
  });
}

Status WriteTensor(const std::string& path, const TensorData& tensor) {
  const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
  if (IsNumpyType(tensor.type)) return WriteOutputFile(path, {FormatNpyHeader(tensor.type, tensor.shape), bytes});
  TENON_TRY(WriteOutputFile(path, {bytes}));
  return WriteOutputFile(path + ".json", {SerializeJson({{"format", "tenon-raw"},
                                                         {"dtype", NameOf(tensor.type)},
                                                         {"shape", std::vector(std::from_range, tensor.shape)},
                                                         {"xxh3", ComputeChecksum(bytes)}})});
}

}  // namespace

Result<std::vector<std::string>> WriteOutputs(Session& session, const std::string& directory,
                                              std::span<const std::string> input_paths) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) return MakeInvalidInputError("cannot create the directory {}: {}", QuoteText(directory), error.message());

  const std::vector<TensorInfo> outputs = session.Describe().outputs;
  std::vector<std::string> paths;
  for (const auto& [output, stem] : std::views::zip(outputs, MakeStems(outputs))) {
    paths.push_back(std::filesystem::path(directory) / (stem + (IsNumpyType(output.type) ? ".npy" : ".raw")));
    TENON_TRY(CheckTensorPath(paths.back(), output.type, input_paths));
  }
  for (const auto& [index, path] : std::views::enumerate(paths)) {
    TENON_ASSIGN(const TensorData tensor, session.Output(index));
    TENON_TRY(WriteTensor(path, tensor));
  }
  return paths;
}

}  // namespace tenon::cli
