// SCATTER_ND and SPARSE_TO_DENSE make a tensor from values and their coordinates.
#include <algorithm>
#include <cstring>

#include "core/ops/indexing/combiner.h"
#include "core/ops/indexing/indices.h"
#include "core/ops/layout/common.h"
#include "core/ops/support/scalar_math.h"

namespace tenon::ops {
namespace {

Status InferScatterNd(ShapeContext& op) {
  TENON_TRY(op.RequireRankAtLeast(0, 1));
  TENON_ASSIGN(Shape shape, op.Dims(2));
  const int list_axes = op.rank(0) - 1;
  const int slice_axes = op.rank(1) - list_axes;
  const int depth = static_cast<int>(shape.size()) - slice_axes;
  if (slice_axes < 0 || depth < 0) {
    return MakeInvalidInputError("{} has the wrong rank for {} and the target {}", op.Describe(1), op.Describe(0),
                                 ToString(shape));
  }
  TENON_TRY(op.RequireDim(0, list_axes, depth, "one coordinate for each axis that the updates lack"));
  Shape updates(op.shape(0).begin(), op.shape(0).end() - 1);
  updates.insert(updates.end(), shape.begin() + depth, shape.end());
  TENON_ASSIGN(updates, op.RequireShape(1, updates, "a slice of the output for each index"));
  std::copy(updates.begin() + list_axes, updates.end(), shape.begin() + depth);
  op.SetOutput(0, std::move(shape));
  return {};
}

// The largest number of times that any one of `row_count` rows occurs in `rows`. It saturates at 255.
Result<int64_t> CountMaxDuplicates(const KernelContext& op, std::span<const int64_t> rows, int64_t row_count) {
  if (std::ssize(rows) <= scalar::kMaxSequentialTerms) return std::ssize(rows);
  TENON_ASSIGN(const std::span counts, op.Scratch<uint8_t>(row_count));
  std::ranges::fill(counts, 0);
  int64_t max_count = 0;
  for (size_t i = 0; i < rows.size() && max_count < UINT8_MAX; ++i)
    max_count = std::max<int64_t>(max_count, ++counts[rows[i]]);
  return max_count;
}

// Updates at the same coordinates add up.
Status EvaluateScatterNd(KernelContext& op) {
  const MutableTensorView& output = op.output();
  const int64_t depth = op.input(0).shape.back();
  const int64_t length = ElementCount(output.shape.subspan(depth));
  TENON_ASSIGN(const auto rows, ReadPositions(op, 0, op.input(1).count() / length, output.shape.first(depth)));
  std::memset(output.data, 0, output.bytes());
  TENON_ASSIGN(const int64_t max_terms, CountMaxDuplicates(op, rows, output.count() / length));
  TENON_ASSIGN(const Accumulator sums, Accumulator::Create(op, Combiner::kAdd, op.input(1), output, max_terms));
  for (int64_t i = 0; i < std::ssize(rows); ++i) sums.Run(i * length, rows[i] * length, Loop{length, 1, 1});
  sums.StoreResults();
  return {};
}

// A vector of indices lists positions in a vector; a matrix has a row of coordinates for each value.
Status InferSparseToDense(ShapeContext& op) {
  if (op.rank(0) > 2) return op.RequireRank(0, 2);
  TENON_ASSIGN(Shape shape, op.Dims(1));
  if (ProvablyDifferent(op.rank(0) == 2 ? op.shape(0)[1] : 1, std::ssize(shape))) {
    return MakeInvalidInputError("{} does not hold coordinates in a tensor of shape {}", op.Describe(0),
                                 ToString(shape));
  }
  if (op.rank(2) > 0) TENON_TRY(op.RequireShape(2, {op.rank(0) > 0 ? op.shape(0)[0] : 1}, "one value for each index"));
  TENON_TRY(op.RequireScalar(3));
  op.SetOutput(0, std::move(shape));
  return {};
}

Status EvaluateSparseToDense(KernelContext& op) {
  const MutableTensorView& output = op.output();
  const int64_t count = op.input(0).rank() > 0 ? op.input(0).shape[0] : 1;
  TENON_ASSIGN(const std::span<const int64_t> positions, ReadPositions(op, 0, count, output.shape));
  Fill(op.threads(), op.input(3), output);
  const TensorView& values = op.input(2);
  const int64_t step = values.rank();  // A scalar serves every index.
  DispatchConstantSize(GetElementBytes(output.type), [&](auto bytes) {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(output.data + positions[i] * bytes, values.data + i * step * bytes, bytes);
  });
  return {};
}

}  // namespace

void DefineScatter(OpTable& table) {
  table.Add({.name = "SCATTER_ND",
             .types = Combinable::kConverted,
             .inputs = {Indices("indices"), Data("updates"), Sizes("shape")},
             .outputs = {Data("output")},
             .infer = InferScatterNd,
             .evaluate = EvaluateScatterNd});
  table.Add(MakeDataMovementOp("SPARSE_TO_DENSE",
                               {Indices("indices"), Sizes("shape"), Data("values"), Data("default_value")},
                               InferSparseToDense, EvaluateSparseToDense));
}

}  // namespace tenon::ops
