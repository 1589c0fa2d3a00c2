// EMBEDDING_LOOKUP_SPARSE looks up the ids in a sparse tensor, and merges their weighted rows along its last axis.
#include <algorithm>
#include <cmath>

#include "core/ops/indexing/indices.h"

namespace tenon::ops {
namespace {

enum Input : uint8_t { kIds, kCoordinates, kDenseShape, kWeights, kTable };

Status InferSparseLookup(ShapeContext& op) {
  TENON_TRY(op.RequireRank(kIds, 1));
  TENON_TRY(op.RequireRankAtLeast(kTable, 2));
  TENON_TRY(op.RequireShape(kWeights, op.shape(kIds), "one weight for each id"));
  TENON_ASSIGN(Shape shape, op.Dims(kDenseShape));
  if (shape.empty()) return MakeInvalidInputError("{} cannot be empty", op.Describe(kDenseShape));
  TENON_TRY(op.RequireShape(kCoordinates, {op.shape(kIds)[0], std::ssize(shape)}, "coordinates for each id"));
  shape.pop_back();
  shape.insert(shape.end(), op.shape(kTable).begin() + 1, op.shape(kTable).end());
  op.SetOutput(0, std::move(shape));
  return {};
}

Status EvaluateSparseLookup(KernelContext& op) {
  const TensorView& table = op.input(kTable);
  const int64_t length = ElementCount(table.shape.subspan(1));
  TENON_ASSIGN(const std::span<const int64_t> ids, ReadIndices(op, kIds, table.shape[0]));
  const ExtentsView buckets_shape = op.output().shape.first(op.input(kCoordinates).shape[1] - 1);
  TENON_ASSIGN(const auto buckets, ReadPositions(op, kCoordinates, std::ssize(ids), buckets_shape));
  TENON_ASSIGN(const std::span<double> totals, op.Scratch<double>(ElementCount(buckets_shape)));
  TENON_ASSIGN(const std::span<double> sums, op.Scratch<double>(op.output().count()));
  const std::span<const float> weights = op.input(kWeights).As<float>();
  const std::span<const float> rows = table.As<float>();
  const std::string_view combiner = op.attributes().Text("combiner", "SUM");
  const bool is_sqrtn = combiner == "SQRTN";
  std::ranges::fill(sums, 0.0);
  std::ranges::fill(totals, 0.0);
  for (size_t i = 0; i < ids.size(); ++i) {
    const double weight = weights[i];
    totals[buckets[i]] += is_sqrtn ? weight * weight : weight;
    for (int64_t k = 0; k < length; ++k) sums[buckets[i] * length + k] += rows[ids[i] * length + k] * weight;
  }
  if (combiner != "SUM") {
    // Visits only buckets that have ids, since empty buckets stay zero.
    for (const int64_t bucket : buckets) {
      const double total = std::exchange(totals[bucket], 1.0);
      if (total == 1) continue;
      const double divisor = is_sqrtn ? std::sqrt(total) : total;
      for (double& sum : sums.subspan(bucket * length, length)) sum /= divisor;
    }
  }
  std::ranges::transform(sums, op.output().As<float>().begin(), [](double sum) { return static_cast<float>(sum); });
  return {};
}

}  // namespace

void DefineEmbeddingLookupSparse(OpTable& table) {
  table.Add({.name = "EMBEDDING_LOOKUP_SPARSE",
             .types = kRealTypes,
             .inputs = {Indices("ids"), Indices("indices"), Sizes("dense_shape"), Real("weights"), Real("table")},
             .outputs = {Data("output")},
             .infer = InferSparseLookup,
             .evaluate = EvaluateSparseLookup});
}

}  // namespace tenon::ops
