#include "core/load/external_weights.h"

#include <string_view>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/load/verified_flatbuffer.h"

namespace tenon {
namespace {

Result<std::filesystem::path> ResolveInsideDirectory(const std::filesystem::path& directory, const char* name) {
  namespace fs = std::filesystem;
  if (directory.empty()) {
    return MakeUnsupportedError(
        "a model loaded from memory has no directory in which to find the file. Open the model by its path.");
  }
  std::error_code error;
  const fs::path root = fs::canonical(directory, error);
  const auto is_inside = [&](const fs::path& path) {
    const fs::path relative = path.lexically_relative(root);
    return !relative.empty() && *relative.begin() != "..";
  };
  // The lexical check comes first, so that an error does not reveal which files exist outside the directory.
  fs::path path = (root / name).lexically_normal();
  if (!error && is_inside(path)) path = fs::canonical(path, error);
  if (error) {
    return MakeError(ErrorCode::kNotFound, "cannot open the file in {}: {}", QuoteText(directory.native()),
                     error.message());
  }
  if (is_inside(path)) return path;
  return MakeInvalidModelError(
      "the path resolves outside the model's directory, {}. Copy the file into that directory.",
      QuoteText(root.native()));
}

class ExternalWeightMapper {
 public:
  explicit ExternalWeightMapper(const ExternalWeightSources& sources) : sources_(sources) {}

  Status AddBuffer(const schema::ExternalBuffer& buffer, const char* file_name) {
    const std::string_view packing = buffer.packing() ? buffer.packing()->string_view() : "";
    if (!packing.empty() && packing != "unpacked") {
      return MakeUnsupportedError("packing {} is unknown; expected 'unpacked'. Export the weights unpacked.",
                                  QuoteText(packing));
    }
    SharedBytes& file = files_by_group_[buffer.group()];
    if (!file) {
      TENON_ASSIGN(file, MapFileOnce(file_name));
    }
    if (buffer.offset() > file.size() || buffer.length() > file.size() - buffer.offset()) {
      return MakeInvalidModelError("{} bytes at offset {} exceed the file's {} bytes. The file may be truncated.",
                                   buffer.length(), buffer.offset(), file.size());
    }
    if (weights_.buffers.try_emplace(buffer.id(), file.Slice(buffer.offset(), buffer.length())).second) return {};
    return MakeInvalidModelError("two external buffers have the id {}", buffer.id());
  }

  ExternalWeights TakeWeights() { return std::move(weights_); }

 private:
  Result<SharedBytes> MapFileOnce(const char* name) {
    if (sources_.section && name == std::string_view("tflite_weights")) return sources_.section;
    TENON_ASSIGN(const std::filesystem::path path, ResolveInsideDirectory(sources_.directory, name));
    SharedBytes& file = files_by_path_[path.native()];
    if (!file) {
      TENON_ASSIGN(file, SharedBytes::MapFile(path.native()));
      weights_.files.push_back(file);
    }
    return file;
  }

  const ExternalWeightSources& sources_;
  std::map<uint32_t, SharedBytes> files_by_group_;
  std::map<std::string, SharedBytes> files_by_path_;
  ExternalWeights weights_;
};

}  // namespace

Result<ExternalWeights> MapExternalWeights(const schema::Model& model, const ExternalWeightSources& sources) {
  ExternalWeightMapper mapper(sources);
  for (const schema::ExternalBuffer* buffer : ReadTables(model.external_buffers())) {
    const uint32_t group_count = GetLength(model.external_buffer_groups());
    if (buffer->group() >= group_count) {
      return MakeInvalidModelError("external buffer {} is in group {}, but the group count is {}", buffer->id(),
                                   buffer->group(), group_count);
    }
    const flatbuffers::String* name = model.external_buffer_groups()->Get(buffer->group())->name();
    constexpr size_t kMaxPathLength = 4096;
    if (!name || name->size() > kMaxPathLength) {
      return MakeInvalidModelError("external buffer group {} has no valid path", buffer->group());
    }
    if (const Status added = mapper.AddBuffer(*buffer, name->c_str()); !added.ok()) {
      return AddErrorContext("external weights " + QuoteText(name->c_str()), added.error());
    }
  }
  return mapper.TakeWeights();
}

}  // namespace tenon
