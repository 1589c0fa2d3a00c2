// odml.scaled_dot_product_attention, on operands of shape [batch, tokens, heads, channels]. Consecutive query heads may
// share one key and value head.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/ops/op.h"
#include "core/ops/support/gemm.h"
#include "core/ops/support/vector_math.h"

namespace tenon::ops {
namespace {

enum : uint8_t { kAttentionQuery, kAttentionKey, kAttentionValue, kAttentionMask };

Status CheckAttentionMask(const ShapeContext& op, const Shape& scores) {
  if (!op.has_input(kAttentionMask)) return {};
  const Shape& mask = op.shape(kAttentionMask);
  if (mask.size() > scores.size()) return op.RequireRank(kAttentionMask, 4);
  for (int axis = 0; axis < std::ssize(mask); ++axis) {
    if (!ProvablyDifferent(mask[axis], 1)) continue;
    TENON_TRY(op.RequireDim(kAttentionMask, axis, scores[scores.size() - mask.size() + axis],
                            "or 1, to broadcast to [batch, heads, queries, keys]"));
  }
  return {};
}

Status InferAttention(ShapeContext& op) {
  for (const int input : {kAttentionQuery, kAttentionKey, kAttentionValue}) TENON_TRY(op.RequireRank(input, 4));
  const Shape& query = op.shape(kAttentionQuery);
  const Shape& key = op.shape(kAttentionKey);
  const Dim& value_channels = op.shape(kAttentionValue)[3];
  TENON_TRY(op.RequireShape(kAttentionKey, {query[0], key[1], key[2], query[3]}, "to match the query"));
  TENON_TRY(op.RequireShape(kAttentionValue, {key[0], key[1], key[2], value_channels}, "to match the key"));
  if (key[2] == 0 || ProvablyDifferent(FloorMod(query[2], key[2]), 0)) {
    return MakeInvalidInputError("{}: expected a number of heads that divides the query's {}",
                                 op.Describe(kAttentionKey), query[2].ToString());
  }
  TENON_TRY(CheckAttentionMask(op, {query[0], query[2], query[1], key[1]}));
  op.SetOutput(0, {query[0], query[1], query[2], value_channels});
  return {};
}

// Converts rows of query-key products into attention weights.
class ScoreNormalizer {
 public:
  explicit ScoreNormalizer(const KernelContext& op)
      : scale_(op.attributes().Float("scale")), logit_cap_(op.attributes().Float("logit_cap")) {
    if (scale_ == 0) scale_ = 1 / std::sqrt(static_cast<float>(op.input(kAttentionQuery).shape[3]));
    if (!op.has_input(kAttentionMask)) return;
    const TensorView& mask = op.input(kAttentionMask);
    mask_ = mask.As<float>().data();
    const Extents strides = DenseStrides(mask.shape);
    for (int axis = 0; axis < mask.rank(); ++axis) {
      mask_strides_[4 - mask.rank() + axis] = mask.shape[axis] == 1 ? 0 : strides[axis];
    }
  }

  void NormalizeRow(int64_t batch, int64_t head, int64_t query, std::span<float> row) const {
    for (float& score : row) score *= scale_;
    if (logit_cap_ != 0) {
      for (float& score : row) score /= logit_cap_;
      vector_math::Tanh(row, row);
      for (float& score : row) score *= logit_cap_;
    }
    if (mask_) {
      const float* mask = mask_ + batch * mask_strides_[0] + head * mask_strides_[1] + query * mask_strides_[2];
      for (int64_t i = 0; i < std::ssize(row); ++i) row[i] += mask[i * mask_strides_[3]];
    }
    const float max_score = std::ranges::max(row);
    for (float& score : row) score -= max_score;
    vector_math::Exp(row, row);
    const auto reciprocal = static_cast<float>(1 / std::accumulate(row.begin(), row.end(), 0.0));
    for (float& weight : row) weight *= reciprocal;
  }

 private:
  float scale_;
  float logit_cap_;
  const float* mask_ = nullptr;
  std::array<int64_t, 4> mask_strides_ = {};
};

// The [tokens, channels] matrix of one head.
Matrix GetHeadMatrix(const TensorView& tensor, int64_t batch, int64_t head) {
  const ExtentsView shape = tensor.shape;
  return {tensor.As<float>().data() + (batch * shape[1] * shape[2] + head) * shape[3], shape[1], shape[3],
          shape[2] * shape[3]};
}

Status EvaluateAttention(KernelContext& op) {
  const ExtentsView shape = op.output().shape;
  const int64_t query_count = shape[1];
  const int64_t head_count = shape[2];
  const int64_t key_count = op.input(kAttentionKey).shape[1];
  const std::span<float> output = op.output().As<float>();
  FillRows({}, output);
  if (op.input(kAttentionKey).count() == 0) return {};

  constexpr int64_t kMaxScoreCount = int64_t{1} << 18;
  const int64_t max_rows = std::clamp<int64_t>(kMaxScoreCount / key_count, 1, query_count);
  TENON_ASSIGN(const std::span<float> scores, op.Scratch<float>(max_rows * key_count));
  const ScoreNormalizer normalizer(op);
  for (int64_t index = 0; index < shape[0] * head_count; ++index) {
    const int64_t batch = index / head_count;
    const int64_t head = index % head_count;
    const int64_t key_head = head / (head_count / op.input(kAttentionKey).shape[2]);
    for (int64_t first = 0; first < query_count; first += max_rows) {
      const int64_t row_count = std::min(max_rows, query_count - first);
      FillRows({}, scores);
      AccumulateGemm(op.threads(), GetHeadMatrix(op.input(kAttentionQuery), batch, head).Rows(first, row_count),
                     GetHeadMatrix(op.input(kAttentionKey), batch, key_head).Transposed(), scores.data(), key_count);
      op.threads().ForRanges(row_count, 4 * key_count, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          normalizer.NormalizeRow(batch, head, first + row, scores.subspan(row * key_count, key_count));
        }
      });
      AccumulateGemm(op.threads(), {scores.data(), row_count, key_count},
                     GetHeadMatrix(op.input(kAttentionValue), batch, key_head),
                     &output[((batch * query_count + first) * head_count + head) * shape[3]], head_count * shape[3]);
    }
  }
  return {};
}

}  // namespace

void DefineAttention(OpTable& table) {
  table.Add({.name = "odml.scaled_dot_product_attention",
             .types = kRealTypes,
             .inputs = {Data("query"), Data("key"), Data("value"), Real("mask").Optional()},
             .outputs = {Data("output")},
             .infer = InferAttention,
             .evaluate = EvaluateAttention});
}

}  // namespace tenon::ops
