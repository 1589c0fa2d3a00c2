#include "core/ops/indexing/indices.h"

#include <algorithm>

#include "core/base/copy.h"
#include "core/ops/support/strided_copy.h"

namespace tenon::ops {
namespace {

bool IsOutside(int64_t index, int64_t extent) { return static_cast<uint64_t>(index) >= static_cast<uint64_t>(extent); }

Error MakeOutOfRangeError(int input, int64_t element, int64_t index, int64_t extent) {
  return MakeInvalidInputError("index {} is outside the range [0, {}), at element {} of input {}", index, extent,
                               element, input);
}

}  // namespace

Result<std::span<const int64_t>> ReadIntegers(const KernelContext& op, int input) {
  const TensorView& stored = op.input(input);
  if (stored.type == DataType::kInt64) return stored.As<int64_t>();
  TENON_ASSIGN(const std::span<int64_t> values, op.Scratch<int64_t>(stored.count()));
  if (stored.type == DataType::kInt32) {
    CopyAll(stored.As<int32_t>(), values.begin());
  } else {
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = GetIntegerAt(stored, i);
  }
  return std::span<const int64_t>(values);
}

Result<std::span<const int64_t>> ReadIndices(const KernelContext& op, int input, int64_t extent) {
  TENON_ASSIGN(const std::span<const int64_t> indices, ReadIntegers(op, input));
  const auto invalid_index = std::ranges::find_if(indices, [&](int64_t index) { return IsOutside(index, extent); });
  if (invalid_index != indices.end())
    return MakeOutOfRangeError(input, invalid_index - indices.begin(), *invalid_index, extent);
  return indices;
}

Result<std::span<const int64_t>> ReadPositions(const KernelContext& op, int input, int64_t count, ExtentsView extents) {
  TENON_ASSIGN(const std::span<const int64_t> coordinates, ReadIntegers(op, input));
  TENON_ASSIGN(const std::span<int64_t> positions, op.Scratch<int64_t>(count));
  const int64_t row_length = std::ssize(coordinates) / std::max<int64_t>(count, 1);
  for (int64_t row = 0; row < count; ++row) {
    int64_t element = row * row_length;
    int64_t position = 0;
    for (const int64_t extent : extents) {
      const int64_t index = coordinates[element];
      if (IsOutside(index, extent)) return MakeOutOfRangeError(input, element, index, extent);
      position = position * extent + index;
      ++element;
    }
    positions[row] = position;
  }
  return std::span<const int64_t>(positions);
}

void WriteIndices(std::span<const int64_t> indices, const MutableTensorView& to) {
  const auto write = [&]<class T>(T) {
    std::ranges::transform(indices, to.As<T>().begin(), [](int64_t index) { return static_cast<T>(index); });
  };
  if (to.type == DataType::kInt16) return write(int16_t{});
  if (to.type == DataType::kInt32) return write(int32_t{});
  write(int64_t{});
}

void CopyRows(ThreadPool& threads, const RowCopy& copy, std::span<const int64_t> indices) {
  const int64_t count = std::ssize(indices);
  const auto row_cost = static_cast<int64_t>(1 + copy.row_bytes / 16);
  threads.ForRanges(copy.tables * count, row_cost, [&](int64_t begin, int64_t end) {
    DispatchConstantSize(copy.row_bytes, [&](auto bytes) {
      std::byte* to = copy.to + begin * bytes;
      for (int64_t table = begin / count; table * count < end; ++table) {
        const std::byte* from = copy.from + table * copy.table_rows * bytes;
        const int64_t first = std::max<int64_t>(begin - table * count, 0);
        for (const int64_t index : indices.subspan(first, std::min(count, end - table * count) - first)) {
          CopyBytes(from + index * bytes, to, bytes);
          to += bytes;
        }
      }
    });
  });
}

}  // namespace tenon::ops
