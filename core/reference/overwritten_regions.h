// The parts of a tensor that each of the operators in ops/in_place.cc overwrites.
#pragma once

#include <span>

#include "core/backend/accelerator.h"

namespace tenon {

// Saves every region of an updated input that `node` may overwrite. Invalid indices are left for the kernel to report.
Status SaveOverwrittenRegions(const Node& node, std::span<const TensorView> inputs, UndoLog& undo_log);

}  // namespace tenon
