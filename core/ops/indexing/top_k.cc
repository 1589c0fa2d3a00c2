// TOPK_V2 gives the largest elements of each row, largest first. The sort is stable, and NaN ranks highest.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/ops/indexing/indices.h"
#include "core/ops/layout/common.h"
#include "core/ops/support/type_list.h"

namespace tenon::ops {
namespace {

Status InferTopK(ShapeContext& op) {
  TENON_TRY(op.RequireRankAtLeast(0, 1));
  TENON_ASSIGN(const Shape k, ReadExactSizes(op, 1, 1, "namely k"));
  Shape shape = op.shape(0);
  if (ProvablyLess(shape.back(), k[0])) {
    return MakeInvalidInputError("{} has fewer than k = {} elements on its last axis", op.Describe(0), k[0].ToString());
  }
  if (op.output_tensor(1).type == DataType::kInt16 && ProvablyLess(INT16_MAX, shape.back() - 1)) {
    return MakeInvalidInputError("{} is too long on its last axis for int16 indices", op.Describe(0));
  }
  shape.back() = k[0];
  op.SetOutput(0, shape);
  op.SetOutput(1, shape);
  return {};
}

// One type for all element types, so that there is one copy of the sorting code.
struct Candidate {
  int64_t key;
  int64_t index;

  bool operator<(const Candidate& other) const { return key != other.key ? key > other.key : index < other.index; }
};

int64_t GetSortKey(std::integral auto value) { return value; }
int64_t GetSortKey(double value) {
  if (std::isnan(value)) return std::numeric_limits<int64_t>::max();
  const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
  return value < 0 ? -magnitude : magnitude;
}

// Moves the top k candidates to the front, with the k-th at index k - 1.
void PartitionTopK(std::span<Candidate> candidates, int64_t k) {
  std::nth_element(candidates.begin(), candidates.begin() + k - 1, candidates.end());
}

// For a small k, insertion sort into `best` is fastest.
template <class T>
void InsertTopK(std::span<const T> row, std::span<Candidate> best) {
  const auto insert = [&](size_t slot, size_t index) {
    const int64_t key = GetSortKey(row[index]);
    for (; slot > 0 && best[slot - 1].key < key; --slot) best[slot] = best[slot - 1];
    best[slot] = {key, static_cast<int64_t>(index)};
  };
  for (size_t i = 0; i < best.size(); ++i) insert(i, i);
  T threshold = row[best.back().index];
  for (size_t i = best.size(); i < row.size(); ++i) {
    if (row[i] <= threshold || GetSortKey(row[i]) <= best.back().key) continue;
    insert(best.size() - 1, i);
    threshold = row[best.back().index];
  }
}

// Candidates accumulate in `buffer`. Whenever it fills, the top k are retained, and the k-th becomes the threshold.
template <class T>
void SelectTopK(std::span<const T> row, int64_t k, std::span<Candidate> buffer) {
  constexpr int64_t kMaxInsertionSortSize = 16;
  if (k <= kMaxInsertionSortSize) return InsertTopK(row, buffer.first(k));
  size_t used = 0;
  for (; used < buffer.size(); ++used) buffer[used] = {GetSortKey(row[used]), static_cast<int64_t>(used)};
  for (auto next = std::ssize(buffer); next < std::ssize(row);) {
    PartitionTopK(buffer, k);
    const T threshold = row[buffer[k - 1].index];
    for (used = k; used < buffer.size() && next < std::ssize(row); ++next) {
      if (!(row[next] <= threshold)) buffer[used++] = {GetSortKey(row[next]), next};
    }
  }
  PartitionTopK(buffer.first(used), k);
  std::sort(buffer.begin(), buffer.begin() + k);
}

Status EvaluateTopK(KernelContext& op) {
  const TensorView& input = op.input(0);
  const int64_t length = input.shape.back();
  const int64_t k = op.output().shape.back();
  const int64_t rows = input.count() / length;
  const int64_t capacity = std::min(length, 2 * k);
  TENON_ASSIGN(const std::span<Candidate> buffers, op.Scratch<Candidate>(rows * capacity));
  TENON_ASSIGN(const std::span<int64_t> indices, op.Scratch<int64_t>(rows * k));
  TENON_TRY(CommonNumbers::Dispatch(input.type, [&]<class T>() {
    const std::span<const T> values = input.As<T>();
    const std::span<T> best = op.output(0).As<T>();
    op.threads().ForRanges(rows, length + 32 * k, [&](int64_t begin, int64_t end) {
      const std::span<Candidate> buffer = buffers.subspan(begin * capacity, capacity);
      for (int64_t row = begin; row < end; ++row) {
        SelectTopK(values.subspan(row * length, length), k, buffer);
        for (int64_t i = 0; i < k; ++i) {
          indices[row * k + i] = buffer[i].index;
          best[row * k + i] = values[row * length + buffer[i].index];
        }
      }
    });
    return Status();
  }));
  WriteIndices(indices, op.output(1));
  return {};
}

}  // namespace

void DefineTopK(OpTable& table) {
  table.Add({.name = "TOPK_V2",
             .types = CommonNumbers::kConverted,
             .inputs = {Data("input"), Sizes("k")},
             .outputs = {Data("values"), Typed("indices", kI16 | TypeSet::Quantized(DataType::kInt16) | kI32 | kI64)},
             .infer = InferTopK,
             .evaluate = EvaluateTopK});
}

}  // namespace tenon::ops
