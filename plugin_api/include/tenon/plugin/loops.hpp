// Strides, broadcasting, and strided loops over several tensors at once.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "tenon/plugin/graph.hpp"

namespace tenon::plugin {

constexpr int64_t CeilDiv(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t RoundUp(int64_t value, int64_t multiple) { return CeilDiv(value, multiple) * multiple; }

inline int64_t CountElements(std::span<const int64_t> dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
}

// Before the graph is sized, true means that the shapes are equal at every size.
inline bool HaveSameShape(Tensor a, Tensor b) { return std::ranges::equal(a.dims(), b.dims()); }

// Row-major, in elements.
inline std::vector<int64_t> GetDenseStrides(std::span<const int64_t> dims) {
  std::vector<int64_t> strides(dims.size());
  std::exclusive_scan(dims.rbegin(), dims.rend(), strides.rbegin(), int64_t{1}, std::multiplies());
  return strides;
}

// In elements, along a negative `axis`, which counts from the end. 0 if `dims` is broadcast along that axis.
inline int64_t GetBroadcastStride(std::span<const int64_t> dims, int axis) {
  const auto inner_rank = static_cast<size_t>(-axis - 1);
  if (inner_rank >= dims.size() || dims[dims.size() - inner_rank - 1] == 1) return 0;
  return CountElements(dims.last(inner_rank));
}

// Nested loops over `kOperandCount` operands, innermost first. Loops of extent 1 are dropped and contiguous loops are
// merged, so the innermost loop is as long as possible. It does not allocate.
template <size_t kOperandCount>
class LoopNest {
 public:
  using Offsets = std::array<int64_t, kOperandCount>;
  struct Loop {
    int64_t extent = 1;
    Offsets strides = {};
  };
  // TILE needs two loops for each axis.
  static constexpr int kMaxRank = 2 * TENON_MAX_RANK;

  LoopNest() = default;
  // One loop for each of `extents`, outermost first, with one list of strides for each operand.
  template <class... Strides>
    requires(sizeof...(Strides) > 0 && sizeof...(Strides) <= kOperandCount)
  explicit LoopNest(std::span<const int64_t> extents, const Strides&... strides) {
    for (size_t axis = extents.size(); axis-- > 0;) AddOuterLoop(extents[axis], {strides[axis]...});
  }

  // Iterates over `output_dims` in row-major order. Each operand is dense, and is broadcast to `output_dims`.
  template <class... Dims>
    requires(sizeof...(Dims) == kOperandCount)
  static LoopNest Broadcast(std::span<const int64_t> output_dims, const Dims&... operand_dims) {
    LoopNest nest;
    const auto rank = static_cast<int>(output_dims.size());
    for (int axis = -1; axis >= -rank; --axis) {
      nest.AddOuterLoop(output_dims[rank + axis], {GetBroadcastStride(operand_dims, axis)...});
    }
    return nest;
  }

  LoopNest& AddOuterLoop(int64_t extent, const Offsets& strides) {
    if (extent == 1) return *this;
    if (rank_ > 0) {
      Loop& inner = loops_[rank_ - 1];
      const auto is_contiguous = [&](int64_t outer_stride, int64_t stride) {
        return outer_stride == stride * inner.extent;
      };
      if (std::ranges::equal(strides, inner.strides, is_contiguous)) {
        inner.extent *= extent;
        return *this;
      }
    }
    loops_.at(rank_) = {extent, strides};
    ++rank_;
    return *this;
  }

  // Removes loop `index` and returns it. At or beyond rank(), returns a loop of extent 1.
  Loop ExtractLoop(int index) {
    if (index >= rank_) return {};
    const Loop loop = loops_[index];
    std::shift_left(loops_.begin() + index, loops_.begin() + rank_, 1);
    loops_[--rank_] = {};
    return loop;
  }

  int rank() const { return rank_; }
  std::span<const Loop> loops() const { return {loops_.data(), static_cast<size_t>(rank_)}; }
  // From rank() up to kMaxRank, loops have extent 1 and stride 0.
  const Loop& operator[](int index) const { return loops_[index]; }

  int64_t CountIterations() const {
    int64_t count = 1;
    for (const Loop& loop : loops()) count *= loop.extent;
    return count;
  }

  // The operands' offsets at `iteration` of the loops from `first_loop` outwards.
  Offsets GetOffsets(int64_t iteration, int first_loop = 0) const {
    Offsets offsets = {};
    for (int index = first_loop; index < rank_; ++index) {
      const Loop& loop = loops_[index];
      for (size_t i = 0; i < kOperandCount; ++i) offsets[i] += iteration % loop.extent * loop.strides[i];
      iteration /= loop.extent;
    }
    return offsets;
  }

  // Calls `body(offsets)` for each iteration, in order.
  template <class Body>
  void ForEach(const Body& body) const {
    const Loop& inner = loops_[0];
    const int64_t iteration_count = CountIterations();
    for (int64_t row = 0; row * inner.extent < iteration_count; ++row) {
      Offsets offsets = GetOffsets(row, 1);
      for (int64_t column = 0; column < inner.extent; ++column) {
        body(offsets);
        for (size_t i = 0; i < kOperandCount; ++i) offsets[i] += inner.strides[i];
      }
    }
  }

 private:
  std::array<Loop, kMaxRank> loops_ = {};
  int rank_ = 0;
};

}  // namespace tenon::plugin
