// Weights that a .tflite model stores in other files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <vector>

#include "core/base/memory.h"
#include "schema/model_generated.h"

namespace tenon {

struct ExternalWeights {
  std::vector<SharedBytes> files;
  std::map<uint32_t, SharedBytes> buffers;  // By ExternalBuffer::id.
};

struct ExternalWeightSources {
  std::filesystem::path directory;  // Empty for a model that was loaded from memory.
  SharedBytes section;              // The model's weights section in a .litertlm file, if it has one.
};

// The model is untrusted, so every file must be inside `sources.directory` once symbolic links are resolved.
Result<ExternalWeights> MapExternalWeights(const schema::Model& model, const ExternalWeightSources& sources);

}  // namespace tenon
