// Makes a model's prepared graphs share equal constants, so that plugins pack each one once.
#pragma once

#include <memory>

#include "core/graph/model_file.h"

namespace tenon {

// Replaces each constant that a live graph of `file` also has, at another address, by that graph's copy: weights that
// each signature folds anew, or that the file stores twice.
std::shared_ptr<const Graph> ShareConstants(const ModelFile& file, Graph graph);

}  // namespace tenon
