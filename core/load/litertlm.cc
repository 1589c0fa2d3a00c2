#include "core/load/litertlm.h"

#include <ranges>

#include "core/base/errors.h"
#include "core/load/litertlm_header.h"

namespace tenon {
namespace {

using litertlm_schema::SectionType;

// A name that repeats gets the section's index as a suffix.
void AddSectionAsMetadata(const LiteRtLmSection& section, size_t index, ModelFile& file) {
  const std::string_view type_name = litertlm_schema::EnumNameSectionType(section.type);
  std::string name = section.model_type.empty() ? "litertlm." : section.model_type + "/litertlm.";
  name += type_name.empty() ? fmt::format("section_type_{}", std::to_underlying(section.type)) : std::string(type_name);
  if (file.metadata.contains(name)) name += fmt::format("#{}", index);
  file.metadata[name] = section.bytes;
}

// Makes a model that has no signature reachable.
Signature MakeMainSignature(const Graph& graph) {
  Signature signature = {.key = "main"};
  for (const TensorId id : graph.inputs) signature.inputs.push_back({graph.tensors[id].name, id});
  for (const TensorId id : graph.outputs) signature.outputs.push_back({graph.tensors[id].name, id});
  return signature;
}

void AppendModel(ModelFile model, const std::string& prefix, ModelFile& file) {
  if (model.signatures.empty()) model.signatures.push_back(MakeMainSignature(*model.subgraphs[0]));
  for (Signature& signature : model.signatures) {
    signature.key.insert(0, prefix);
    signature.subgraph += static_cast<int>(file.subgraphs.size());
  }
  file.signatures.append_range(std::move(model.signatures));
  file.subgraphs.append_range(model.subgraphs);
  file.external_files.append_range(model.external_files);
  for (const auto& [name, bytes] : model.metadata) file.metadata[prefix + name] = bytes;
}

}  // namespace

Result<ModelFile> LoadLiteRtLm(const SharedBytes& bytes, const SectionLoader& load_section) {
  TENON_ASSIGN(const std::vector<LiteRtLmSection> sections, ReadLiteRtLmSections(bytes));
  std::map<std::string, SharedBytes> weights;  // By model type.
  const LiteRtLmSection* main_section = nullptr;
  for (const LiteRtLmSection& section : sections) {
    if (section.type == SectionType::tflite_weights) weights.try_emplace(section.model_type, section.bytes);
    if (section.type != SectionType::tflite_model) continue;
    if (!main_section || (section.model_type.empty() && !main_section->model_type.empty())) main_section = &section;
  }
  if (!main_section) {
    return MakeInvalidModelError("none of the .litertlm file's {} sections is a .tflite model", sections.size());
  }
  const auto load = [&](const LiteRtLmSection& section) -> Result<ModelFile> {
    Result<ModelFile> model = load_section(section.bytes, weights[section.model_type]);
    if (model.ok()) return model;
    return AddErrorContext(fmt::format("section {}", &section - sections.data()), model.error());
  };

  TENON_ASSIGN(ModelFile file, load(*main_section));
  file.bytes = bytes;
  std::map<std::string, int> model_counts = {{"", 1}};  // By model type.
  for (const auto& [index, section] : std::views::enumerate(sections)) {
    if (&section == main_section || section.type == SectionType::tflite_weights) continue;
    if (section.type == SectionType::tflite_model) {
      Result<ModelFile> model = load(section);
      if (model.ok()) {
        const std::string suffix = model_counts[section.model_type]++ > 0 ? fmt::format("#{}", index) : "";
        AppendModel(*std::move(model), section.model_type + suffix + "/", file);
        continue;
      }
      // An image encoder that Tenon does not support must not make the language model unusable.
      if (model.error().code != ErrorCode::kUnsupported) return model.error();
    }
    AddSectionAsMetadata(section, index, file);
  }
  return file;
}

}  // namespace tenon
