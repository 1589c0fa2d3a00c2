// Helpers for the state extension: the regions that DYNAMIC_UPDATE_SLICE writes, and the saving of their old contents.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "tenon/plugin/failure.hpp"
#include "tenon/plugin/types.hpp"

#pragma GCC visibility push(hidden)

namespace tenon::plugin {

// Call before overwriting `region` of a buffer that the partition's `output` shares with an input. Does nothing if
// `output` is -1, or if the host has no `save_region`.
inline void SaveRegion(const TenonIo& io, int32_t output, const TenonRegion& region) {
  if (output < 0 || io.struct_size <= offsetof(TenonIo, save_region) || !io.save_region) return;
  if (const TenonCode code = io.save_region(&io, static_cast<uint32_t>(output), &region); code != TENON_OK) {
    throw Failure(code, "the host could not save the region that an update overwrites");
  }
}

// Returns the region with the runs of `region` and no gaps, from `offset`.
constexpr TenonRegion MakeDenseRegion(const TenonRegion& region, uint64_t offset = 0) {
  return {offset, region.run_bytes, region.run_count, region.run_bytes};
}

// Copies between two regions of host memory that differ only in `offset` and `stride`.
inline void CopyHostRegion(const void* from, const TenonRegion& from_region, void* to, const TenonRegion& to_region) {
  const auto copy_runs = [source = static_cast<const std::byte*>(from) + from_region.offset,
                          target = static_cast<std::byte*>(to) + to_region.offset, count = to_region.run_count,
                          from_stride = from_region.stride, to_stride = to_region.stride](size_t run_bytes) {
    for (uint64_t i = 0; i < count; ++i) std::memcpy(target + i * to_stride, source + i * from_stride, run_bytes);
  };
  // A column of a transposed cache has runs of one float, which a constant size copies without a call.
  if (to_region.run_bytes == sizeof(float)) return copy_runs(sizeof(float));
  copy_runs(to_region.run_bytes);
}

// The slice of a dense tensor that a DYNAMIC_UPDATE_SLICE writes.
class SliceUpdate {
 public:
  SliceUpdate() = default;
  // The start indices of `sized` must be int32 or int64.
  explicit SliceUpdate(Node sized)
      : SliceUpdate(sized.output().dims(), sized.input(1).dims(), GetElementBytes(sized.output())) {
    has_int64_start_ = sized.input(2).type() == TENON_INT64;
  }
  SliceUpdate(std::span<const int64_t> dims, std::span<const int64_t> slice_dims, int64_t element_bytes)
      : rank_(static_cast<int>(dims.size())), outer_rank_(rank_) {
    int64_t stride = element_bytes;
    for (int axis = rank_ - 1; axis >= 0; --axis) {
      axes_[axis] = {slice_dims[axis], dims[axis] - slice_dims[axis], stride};
      stride *= dims[axis];
    }
    // Axes join the run, and then the sequence of runs, for as long as they continue it.
    const auto merge_axes = [&](uint64_t& count, uint64_t unit) {
      for (; outer_rank_ > 0; --outer_rank_) {
        const Axis& axis = axes_[outer_rank_ - 1];
        if (axis.count != 1 && static_cast<uint64_t>(axis.stride) != count * unit) break;
        count *= axis.count;
      }
    };
    region_ = {0, static_cast<uint64_t>(element_bytes), 1, 0};
    merge_axes(region_.run_bytes, 1);
    region_.stride = outer_rank_ > 0 ? axes_[outer_rank_ - 1].stride : region_.run_bytes;
    merge_axes(region_.run_count, region_.stride);
    if (std::ranges::count(slice_dims, 0) > 0) region_.run_count = 0;
  }

  // Calls `visit(update_region, output_region)` for each part of the slice. `start` holds the start indices, as int64
  // unless the node's are int32. They are clamped so that the slice is in bounds, as the operator specifies.
  template <class Visit>
  void ForEachRegion(const void* start, const Visit& visit) const {
    if (region_.run_count == 0) return;
    TenonRegion region = region_;
    for (int axis = 0; axis < rank_; ++axis) {
      const int64_t index =
          has_int64_start_ ? static_cast<const int64_t*>(start)[axis] : static_cast<const int32_t*>(start)[axis];
      region.offset += std::clamp<int64_t>(index, 0, axes_[axis].max_start) * axes_[axis].stride;
    }
    TenonRegion update_region = MakeDenseRegion(region);
    VisitOuterAxes(0, update_region, region, visit);
  }

  // Writes `update` into `tensor`, both in host memory. `output` is as for SaveRegion.
  void Write(const TenonIo& io, int32_t output, const void* update, const void* start, void* tensor) const {
    ForEachRegion(start, [&](const TenonRegion& from, const TenonRegion& to) {
      SaveRegion(io, output, to);
      CopyHostRegion(update, from, tensor, to);
    });
  }

 private:
  struct Axis {
    int64_t count, max_start, stride;
  };

  template <class Visit>
  void VisitOuterAxes(int axis, TenonRegion& from, TenonRegion to, const Visit& visit) const {
    if (axis == outer_rank_) {
      visit(from, to);
      from.offset += from.run_bytes * from.run_count;
      return;
    }
    for (int64_t i = 0; i < axes_[axis].count; ++i, to.offset += axes_[axis].stride) {
      VisitOuterAxes(axis + 1, from, to, visit);
    }
  }

  std::array<Axis, TENON_MAX_RANK> axes_ = {};
  int rank_ = 0;
  int outer_rank_ = 0;  // The number of leading axes that `region_` does not cover.
  TenonRegion region_ = {};
  bool has_int64_start_ = true;
};

}  // namespace tenon::plugin

#pragma GCC visibility pop
