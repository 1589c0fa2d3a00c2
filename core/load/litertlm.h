// Presents the sections of a .litertlm file as one model.
#pragma once

#include <functional>

#include "core/graph/model_file.h"
#include "tenon/result.h"

namespace tenon {

// `weights` is null if the container has no weights section for the model.
using SectionLoader = std::function<Result<ModelFile>(const SharedBytes& model, const SharedBytes& weights)>;

// The prefill and decode model comes first. The signatures of each other model follow, as "<model type>/<key>".
// The remaining sections become metadata.
Result<ModelFile> LoadLiteRtLm(const SharedBytes& bytes, const SectionLoader& load_section);

}  // namespace tenon
