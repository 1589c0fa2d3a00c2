// Writes a Model as a .tflite file.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include "core/export/model.h"

namespace tenon::exporter {

// The buffer is aligned and padded as the ABI's host memory is.
flatbuffers::DetachedBuffer SerializeModel(const Model& model);

}  // namespace tenon::exporter
