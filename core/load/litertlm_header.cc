#include "core/load/litertlm_header.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cstring>
#include <ranges>

#include "core/base/errors.h"
#include "core/load/verified_flatbuffer.h"

namespace tenon {
namespace {

constexpr std::string_view kLiteRtLmMagic = "LITERTLM";

// The first bytes of the file. The header follows.
struct LiteRtLmPrefix {
  char magic[8];
  uint32_t major_version;
  uint32_t minor_version;
  uint32_t patch_version;
  uint32_t reserved;
  uint64_t header_end;
};

Error MakeTruncatedFileError(std::string_view part, uint64_t end, size_t file_size) {
  return MakeInvalidModelError(
      "the .litertlm file is truncated: {} ends at offset {}, but the file has {} bytes. Download or export it again.",
      part, end, file_size);
}

Result<SharedBytes> GetVerifiedHeader(const SharedBytes& file) {
  LiteRtLmPrefix prefix{};
  if (file.size() < sizeof prefix) return MakeTruncatedFileError("its prefix", sizeof prefix, file.size());
  std::memcpy(&prefix, file.data(), sizeof prefix);
  if (prefix.major_version != 1) {
    return MakeUnsupportedError(".litertlm version {}.{}.{} is not supported; expected major version 1. Update Tenon.",
                                prefix.major_version, prefix.minor_version, prefix.patch_version);
  }
  if (prefix.header_end > file.size()) return MakeTruncatedFileError("its header", prefix.header_end, file.size());
  if (prefix.header_end > sizeof prefix && prefix.header_end < FLATBUFFERS_MAX_BUFFER_SIZE) {
    SharedBytes header = file.Slice(sizeof prefix, prefix.header_end - sizeof prefix);
    flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(header.data()), header.size());
    if (litertlm_schema::VerifyHeaderBuffer(verifier)) return header;
  }
  return MakeInvalidModelError("the .litertlm header (offsets {} to {}) is damaged. Download or export the file again.",
                               sizeof prefix, prefix.header_end);
}

std::string ReadModelType(const litertlm_schema::Section& section) {
  for (const litertlm_schema::Property* property : ReadTables(section.properties())) {
    if (property->key()->string_view() != "model_type" || !property->value_as_Text()) continue;
    const std::string type = boost::to_lower_copy(ReadText(property->value_as_Text()->text()), std::locale::classic());
    return type == "tf_lite_prefill_decode" ? "" : type;
  }
  return "";
}

// `previous_end` is the end of whatever precedes the section in the file.
Status CheckSectionRange(const litertlm_schema::Section& section, uint64_t previous_end, size_t file_size) {
  using enum litertlm_schema::SectionType;
  const auto make_error = [&](std::string_view problem) {
    return MakeInvalidModelError("the .litertlm section at offsets {} to {} {}. Download or export the file again.",
                                 section.begin(), section.end(), problem);
  };
  if (section.begin() > section.end()) return make_error("ends before it begins");
  if (section.end() > file_size) return MakeTruncatedFileError("a section", section.end(), file_size);
  if (section.begin() < previous_end) return make_error("overlaps the header or another section");
  if ((section.type() == tflite_model || section.type() == tflite_weights) && section.begin() % kHostAlignment != 0) {
    return make_error(fmt::format("is not aligned to {} bytes", kHostAlignment));
  }
  return {};
}

}  // namespace

bool IsLiteRtLmFile(const SharedBytes& file) {
  return std::string_view(reinterpret_cast<const char*>(file.data()), file.size()).starts_with(kLiteRtLmMagic);
}

Result<std::vector<LiteRtLmSection>> ReadLiteRtLmSections(const SharedBytes& file) {
  TENON_ASSIGN(const SharedBytes header, GetVerifiedHeader(file));
  const litertlm_schema::Sections* list = litertlm_schema::GetHeader(header.data())->sections();
  const std::vector<const litertlm_schema::Section*> stored = ReadTables(list ? list->entries() : nullptr);

  std::vector<const litertlm_schema::Section*> by_offset = stored;
  std::ranges::sort(by_offset, {}, [](const auto* section) { return std::pair(section->begin(), section->end()); });
  uint64_t previous_end = sizeof(LiteRtLmPrefix) + header.size();
  for (const litertlm_schema::Section* section : by_offset) {
    TENON_TRY(CheckSectionRange(*section, previous_end, file.size()));
    previous_end = section->end();
  }

  std::vector<LiteRtLmSection> sections;
  sections.reserve(stored.size());
  for (const litertlm_schema::Section* section : stored) {
    sections.push_back(
        {section->type(), ReadModelType(*section), file.Slice(section->begin(), section->end() - section->begin())});
  }
  return sections;
}

}  // namespace tenon
