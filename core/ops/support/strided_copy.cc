#include "core/ops/support/strided_copy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>

#include "core/ops/support/transpose_blocks.h"
#include "core/ops/type_set.h"

namespace tenon {
namespace {

using Loop = StridedCopy::Loop;

constexpr int64_t kCacheLine = 64;

// The two innermost loops, around a copy of `unit` adjacent bytes.
struct Plane {
  Loop rows = {1, 0, 0};
  Loop columns = {1, 0, 0};
  int64_t unit = 0;
  bool is_tiled = false;
};

template <class Size>
void CopyRows(const std::byte* __restrict from, std::byte* __restrict to, Loop rows, Loop columns, Size unit) {
  // With their steps spelled out, the first two loops are vectorised.
  const bool is_dense = columns.to_step == static_cast<int64_t>(unit);
  for (int64_t row = 0; row < rows.count; ++row) {
    const std::byte* source = from + row * rows.from_step;
    std::byte* target = to + row * rows.to_step;
    if (is_dense && columns.from_step == 0) {
      for (int64_t i = 0; i < columns.count; ++i) CopyBytes(source, target + i * unit, unit);
    } else if (is_dense && columns.from_step == -columns.to_step) {
      for (int64_t i = 0; i < columns.count; ++i) CopyBytes(source - i * unit, target + i * unit, unit);
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns.count; ++i) {
        CopyBytes(source + i * columns.from_step, target + i * columns.to_step, unit);
      }
    }
  }
}

// A tile's cache lines, on both sides, are used whole before they are evicted.
template <class Size>
void CopyTiles(const std::byte* from, std::byte* to, Loop rows, Loop columns, Size unit) {
  constexpr int64_t kSide = 64;
  for (int64_t row = 0; row < rows.count; row += kSide) {
    for (int64_t column = 0; column < columns.count; column += kSide) {
      Loop outer = {std::min(kSide, rows.count - row), rows.from_step, rows.to_step};
      Loop inner = {std::min(kSide, columns.count - column), columns.from_step, columns.to_step};
      if (inner.count * 4 < outer.count) std::swap(outer, inner);
      CopyRows(from + row * rows.from_step + column * columns.from_step,
               to + row * rows.to_step + column * columns.to_step, outer, inner, unit);
    }
  }
}

void CopyPlane(const std::byte* from, std::byte* to, const Plane& plane, int64_t row_count) {
  const Loop rows = {row_count, plane.rows.from_step, plane.rows.to_step};
  const Loop& columns = plane.columns;
  const int64_t side = GetTransposeBlockSize(plane.unit);
  if (side > 0 && rows.from_step == plane.unit && columns.to_step == plane.unit &&
      std::min(rows.count, columns.count) >= side) {
    return TransposeBlocks({from, to, columns.from_step, rows.to_step, rows.count, columns.count}, plane.unit);
  }
  DispatchConstantSize(plane.unit, [&](auto unit) {
    if (plane.is_tiled) return CopyTiles(from, to, rows, columns, unit);
    CopyRows(from, to, rows, columns, unit);
  });
}

// Removes the plane's loops from the end of `loops`.
Plane ExtractPlane(std::span<Loop>& loops, int64_t element_bytes) {
  const auto take = [&] {
    const Loop last = loops.back();
    loops = loops.first(loops.size() - 1);
    return last;
  };
  Plane plane = {.unit = element_bytes};
  if (!loops.empty() && loops.back().from_step == element_bytes && loops.back().to_step == element_bytes) {
    plane.unit *= take().count;
  }
  if (!loops.empty()) plane.columns = take();
  if (loops.empty()) return plane;

  // In a transposition, the loop that reads neighbouring bytes joins the one that writes them.
  const auto reader = std::ranges::find(loops, plane.unit, &Loop::from_step);
  const bool transposes =
      reader != loops.end() && plane.unit < kCacheLine && std::abs(plane.columns.from_step) > plane.unit;
  if (transposes) std::rotate(reader, reader + 1, loops.end());
  plane.rows = take();
  constexpr int64_t kShortRow = 8;
  plane.is_tiled = transposes || (plane.columns.count < kShortRow && plane.unit < kCacheLine);
  return plane;
}

// Rows are numbered through all the planes that `outer` visits.
void CopyRange(const std::byte* from, std::byte* to, std::span<const Loop> outer, const Plane& plane, int64_t begin,
               int64_t end) {
  if (outer.empty()) {
    return CopyPlane(from + begin * plane.rows.from_step, to + begin * plane.rows.to_step, plane, end - begin);
  }
  int64_t rows_per_iteration = plane.rows.count;
  for (const Loop& loop : outer.subspan(1)) rows_per_iteration *= loop.count;
  for (int64_t iteration = begin == 0 ? 0 : begin / rows_per_iteration; iteration * rows_per_iteration < end;
       ++iteration) {
    const int64_t first = iteration * rows_per_iteration;
    CopyRange(from + iteration * outer[0].from_step, to + iteration * outer[0].to_step, outer.subspan(1), plane,
              std::max<int64_t>(begin - first, 0), std::min(end - first, rows_per_iteration));
  }
}

}  // namespace

size_t GetElementBytes(DataType type) { return BitsOf(type) / 8; }

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): loops are written as they are added.
StridedCopy::StridedCopy(const TensorView& from, const MutableTensorView& to)
    : from_(from.data), to_(to.data), element_bytes_(static_cast<int64_t>(GetElementBytes(to.type))) {}

StridedCopy& StridedCopy::Skip(int64_t from, int64_t to) {
  from_start_ += from;
  to_start_ += to;
  return *this;
}

StridedCopy& StridedCopy::Repeat(int64_t count, int64_t from_step, int64_t to_step) {
  is_empty_ |= count <= 0;
  if (is_empty_ || count == 1) return *this;
  Loop loop = {count, from_step * element_bytes_, to_step * element_bytes_};
  if (loop_count_ > 0) {
    const Loop& outer = loops_[loop_count_ - 1];
    if (outer.from_step == count * loop.from_step && outer.to_step == count * loop.to_step) {
      loop.count *= loops_[--loop_count_].count;
    }
  }
  loops_[loop_count_++] = loop;
  return *this;
}

void StridedCopy::Run(ThreadPool& threads) {
  if (is_empty_) return;
  std::span<Loop> outer(loops_.data(), loop_count_);
  Plane plane = ExtractPlane(outer, element_bytes_);
  // Work is parallelized over rows, so a single loop of long copies becomes the row loop.
  if (plane.rows.count == 1 && plane.unit >= kCacheLine) std::swap(plane.rows, plane.columns);
  int64_t rows = plane.rows.count;
  for (const Loop& loop : outer) rows *= loop.count;
  const int64_t row_cost = plane.columns.count * (1 + plane.unit / 16);
  threads.ForRanges(rows, row_cost, [&](int64_t begin, int64_t end) {
    CopyRange(from_ + from_start_ * element_bytes_, to_ + to_start_ * element_bytes_, outer, plane, begin, end);
  });
}

void Fill(ThreadPool& threads, const TensorView& value, const MutableTensorView& to) {
  StridedCopy(value, to).Repeat(to.count(), 0, 1).Run(threads);
}

Zero::Zero(const TensorView& like) : type_(like.type) {
  if (!like.quantization || !kQuantized.Contains(TypeSet::Quantized(like.type))) return;
  const auto zero_point = static_cast<int16_t>(like.quantization->zero_points[0]);
  std::memcpy(bytes_.data(), &zero_point, sizeof zero_point);  // Little-endian, so it serves 8-bit types too.
}

}  // namespace tenon
