#include "core/reference/overwritten_regions.h"

#include "core/base/errors.h"
#include "tenon/plugin/state.hpp"

namespace tenon {
namespace {

Status SaveSlice(const TensorView& tensor, const TensorView& update, const TensorView& start, UndoLog& undo_log) {
  Extents indices(tensor.rank());
  for (int axis = 0; axis < tensor.rank(); ++axis) indices[axis] = GetIntegerAt(start, axis);
  Status status;
  plugin::SliceUpdate(tensor.shape, update.shape, BitsOf(tensor.type) / 8)
      .ForEachRegion(indices.data(), [&](const TenonRegion&, const TenonRegion& region) {
        if (status.ok()) status = undo_log.SaveRegion(region);
      });
  return status;
}

// Saves `count` indices of `axis` from `first`, or nothing if they are out of range. Earlier axes have extent 1.
Status SaveRows(const TensorView& tensor, int axis, int64_t first, int64_t count, UndoLog& undo_log) {
  if (count == 0 || first < 0 || first > tensor.shape[axis] - count) return {};
  const uint64_t row_bytes = tensor.bytes() / tensor.shape[axis];
  return undo_log.SaveRegion({first * row_bytes, count * row_bytes, 1, count * row_bytes});
}

Status SaveSlidingCacheRows(std::span<const TensorView> inputs, UndoLog& undo_log) {
  const std::span<const int64_t> positions = inputs[0].As<int64_t>();
  const TensorView& cache = inputs[3];
  const int64_t first_cached = inputs[5].As<int64_t>()[0];
  if (positions.empty() || first_cached < 0 || positions[0] < first_cached) return {};
  const int64_t first = positions[0] - first_cached;
  const bool evicts = first > cache.shape[1] - std::ssize(positions);
  return evicts ? SaveRows(cache, 1, 0, cache.shape[1], undo_log)
                : SaveRows(cache, 1, first, std::ssize(positions), undo_log);
}

}  // namespace

Status SaveOverwrittenRegions(const Node& node, std::span<const TensorView> inputs, UndoLog& undo_log) {
  if (node.op == "DYNAMIC_UPDATE_SLICE") return SaveSlice(inputs[0], inputs[1], inputs[2], undo_log);
  if (node.op == "tenon.update_kv_cache") return SaveSlidingCacheRows(inputs, undo_log);
  if (node.op == "tenon.set_item") return SaveRows(inputs[0], 0, GetIntegerAt(inputs[2], 0), 1, undo_log);
  if (node.op == "odml.update_external_kv_cache") {
    for (const int32_t position : inputs[2].As<int32_t>()) TENON_TRY(SaveRows(inputs[0], 1, position, 1, undo_log));
  }
  return {};  // CONCATENATION only appends.
}

}  // namespace tenon
