// The file that tuning writes: a list of accelerators, and what it was measured on.
#pragma once

#include "core/graph/model_file.h"
#include "tenon/options.h"

namespace tenon {

// Fails if saving to `path` would replace something else, such as the model.
Status CheckProfilePath(const std::string& path);

// Replaces the file atomically.
Status SaveProfile(const std::string& path, const ModelFile& file, const Options& tuned);

// Returns `options` with the accelerators of its profile. If the profile does not apply, reports the reason as an
// event.
Options ApplyProfile(const ModelFile& file, Options options);

}  // namespace tenon
