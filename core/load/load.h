// From the bytes of a .tflite, .circle or .litertlm file to graphs. Nothing in the file is trusted until checked here.
#pragma once

#include <filesystem>

#include "core/graph/model_file.h"
#include "tenon/result.h"

namespace tenon {

// Constants point into `bytes`. Shapes are only recorded: a model may be invalid at the shapes that it stores.
// External weights are found in `model_directory`, which is empty for a model that has no path.
Result<ModelFile> LoadModel(SharedBytes bytes, const std::filesystem::path& model_directory);

}  // namespace tenon
