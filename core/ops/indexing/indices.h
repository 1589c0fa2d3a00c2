// Reading, checking and writing tensors of indices, whatever their integer type.
#pragma once

#include <span>

#include "core/ops/op.h"

namespace tenon::ops {

// An integer input's values, valid until the kernel returns.
Result<std::span<const int64_t>> ReadIntegers(const KernelContext& op, int input);

// Like ReadIntegers, but fails unless each value is in [0, extent).
Result<std::span<const int64_t>> ReadIndices(const KernelContext& op, int input, int64_t extent);

// Reads `count` rows, each starting with coordinates in a tensor of shape `extents`, and gives row-major positions.
Result<std::span<const int64_t>> ReadPositions(const KernelContext& op, int input, int64_t count, ExtentsView extents);

// Fills a tensor of int16, int32 or int64.
void WriteIndices(std::span<const int64_t> indices, const MutableTensorView& to);

// From each of `tables` tables of `table_rows` rows, copies the rows at `indices`, one after another.
struct RowCopy {
  const std::byte* from;
  std::byte* to;
  size_t row_bytes;
  int64_t tables = 1;
  int64_t table_rows = 0;
};
void CopyRows(ThreadPool& threads, const RowCopy& copy, std::span<const int64_t> indices);

}  // namespace tenon::ops
