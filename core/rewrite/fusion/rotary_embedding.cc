// Matches the rotation of channel pairs (a, b), written as join(a * cos - b * sin, b * cos + a * sin) or as
// x * cos + join(-b, a) * sin. The pairs are the halves of the last axis, or its even and odd channels.
#include <algorithm>

#include "core/rewrite/fusion/composites.h"
#include "core/rewrite/fusion/operands.h"
#include "core/rewrite/rules.h"

namespace tenon::fusion {
namespace {

// A tensor after any negations and reshapes.
struct SignedTensor {
  TensorId id = kNoTensor;
  int sign = 1;
};

// `sign * data * table`, where `data` has as many elements as the product.
struct TableProduct {
  SignedTensor data;
  TensorId table = kNoTensor;
  Shape shape;
};

struct Rotation {
  PeriodicSlice first;  // The channels `a`. The channels `b` follow them.
  Shape shape;          // Of x.
  TensorId cos = kNoTensor;
  TensorId sin = kNoTensor;
  int sin_sign = 1;
  bool has_unit_last_axis = false;  // The tables have an extra last axis, of extent 1.
};

class RotationMatcher {
 public:
  explicit RotationMatcher(const GraphRewriter& rewriter) : rewriter_(rewriter) {}

  std::optional<Rotation> MatchJoinOfSums(const Node& join) {
    const std::optional<Dim> length = GetJoinedLength(join);
    const auto first_sums = length ? ListProductPairs(join.inputs[0]) : ProductPairs();
    const auto second_sums = first_sums.empty() ? ProductPairs() : ListProductPairs(join.inputs[1]);
    for (const auto& [a_cos, b_sin] : first_sums) {
      for (const auto& [b_cos, a_sin] : second_sums) {
        if (a_cos.table != b_cos.table || a_sin.table != b_sin.table || a_cos.data.sign < 0 || b_cos.data.sign < 0 ||
            a_sin.data.sign == b_sin.data.sign || a_cos.shape != b_sin.shape || a_cos.shape != b_cos.shape ||
            a_cos.shape != a_sin.shape) {
          continue;
        }
        const std::optional<PeriodicSlice> first = MatchPair(a_cos.data.id, b_sin.data.id, *length);
        const std::optional<PeriodicSlice> again = MatchPair(a_sin.data.id, b_cos.data.id, *length);
        if (!first || !again || first->source != again->source || first->offset != again->offset ||
            first->period != again->period || a_cos.shape.empty()) {
          continue;
        }
        Rotation rotation = {*first, a_cos.shape, a_cos.table, a_sin.table, a_sin.data.sign};
        // Interleaved pairs may have been reshaped to a last axis of their own.
        const Shape& table = rewriter_.shape(rotation.cos);
        rotation.has_unit_last_axis = first->period == 2 && rotation.shape.back() == 1 && table.size() > 1 &&
                                      table.end()[-2] == rotation.shape.end()[-2];
        if (rotation.has_unit_last_axis) rotation.shape.pop_back();
        rotation.shape.back() *= 2;
        return rotation;
      }
    }
    return std::nullopt;
  }

  std::optional<Rotation> MatchSumWithJoin(const Node& sum) {
    for (const auto& [x_cos, swapped_sin] : ListProductPairs(sum.outputs[0])) {
      const Node* join = FindFloatProducer(rewriter_, swapped_sin.data.id, {"CONCATENATION", "PACK"});
      const std::optional<Dim> length = join && join->inputs.size() == 2 ? GetJoinedLength(*join) : std::nullopt;
      if (!length || x_cos.data.sign < 0 || x_cos.shape != swapped_sin.shape) continue;
      const SignedTensor b = SkipNegations(join->inputs[0]);
      const SignedTensor a = SkipNegations(join->inputs[1]);
      const std::optional<PeriodicSlice> first = MatchPair(a.id, b.id, *length);
      if (first && a.sign != b.sign && first->source == x_cos.data.id && first->period == 2 * first->length)
        return Rotation{*first, x_cos.shape, x_cos.table, swapped_sin.table, a.sign * swapped_sin.data.sign};
    }
    return std::nullopt;
  }

  const Members& members() const { return members_; }

 private:
  using ProductPairs = std::vector<std::pair<TableProduct, TableProduct>>;

  SignedTensor SkipNegations(TensorId id) const {
    id = SkipReshapes(rewriter_, id);
    if (const Node* negation = FindFloatProducer(rewriter_, id, {"NEG"}))
      return {SkipReshapes(rewriter_, negation->inputs[0]), -1};
    const std::optional<LayoutStep> step =
        FindFloatProducer(rewriter_, id, {"MUL"}) ? MatchLayoutStep(rewriter_, id) : std::nullopt;
    if (step && step->scale == -1 && IsIdentity(step->map)) return {SkipReshapes(rewriter_, step->source), -1};
    const Node* subtract = FindFloatProducer(rewriter_, id, {"SUB"});
    if (subtract && GetUniformValue(rewriter_, subtract->inputs[0]) == 0.0f &&
        HaveSameCount(rewriter_, subtract->inputs[1], id)) {
      return {SkipReshapes(rewriter_, subtract->inputs[1]), -1};
    }
    return {id};
  }

  // The number of consecutive elements that `join` takes from each of its first two inputs.
  std::optional<Dim> GetJoinedLength(const Node& join) const {
    if (join.inputs.size() < 2 || rewriter_.shape(join.inputs[0]) != rewriter_.shape(join.inputs[1]))
      return std::nullopt;
    const Shape& shape = rewriter_.shape(join.inputs[0]);
    return ElementCount(Shape(shape.begin() + rules::GetResolvedAttribute(join, "axis")[0], shape.end()));
  }

  // Returns the slice `a`, if `b` is the slice that follows it and both have `length`.
  std::optional<PeriodicSlice> MatchPair(TensorId a, TensorId b, const Dim& length) const {
    const std::optional<PeriodicSlice> first = MatchPeriodicSlice(rewriter_, a);
    const std::optional<PeriodicSlice> second = first ? MatchPeriodicSlice(rewriter_, b) : std::nullopt;
    const bool are_adjacent = second && first->source == second->source && first->period == second->period &&
                              length == first->length && length == second->length &&
                              second->offset == first->offset + first->length;
    return are_adjacent ? first : std::nullopt;
  }

  // Each way to read `id` as a sum of two products, in either order.
  ProductPairs ListProductPairs(TensorId id) {
    const Node* sum = FindFloatProducer(rewriter_, SkipReshapes(rewriter_, id, &members_), {"ADD", "SUB"});
    if (!sum) return {};
    members_.push_back(sum);
    std::array<std::vector<TableProduct>, 2> terms;
    for (int side = 0; side < 2; ++side) {
      const SignedTensor term = SkipNegations(sum->inputs[side]);
      const Node* product = FindFloatProducer(rewriter_, term.id, {"MUL"});
      if (!product || rewriter_.use_count(term.id) != 1 || !HaveSameCount(rewriter_, term.id, id)) return {};
      for (int position = 0; position < 2; ++position) {
        if (!HaveSameCount(rewriter_, product->inputs[position], term.id)) continue;
        SignedTensor data = SkipNegations(product->inputs[position]);
        data.sign *= side == 1 && sum->op == "SUB" ? -term.sign : term.sign;
        terms[side].push_back({data, product->inputs[1 - position], rewriter_.shape(term.id)});
      }
    }
    ProductPairs pairs;
    for (const TableProduct& left : terms[0]) {
      for (const TableProduct& right : terms[1]) pairs.insert(pairs.end(), {{left, right}, {right, left}});
    }
    return pairs;
  }

  const GraphRewriter& rewriter_;
  Members members_;
};

// Returns kNoTensor if the rotation's shapes are outside the composite's definition.
TensorId AddRotation(NodeBuilder& builder, const Rotation& rotation, bool has_half_tables) {
  const PeriodicSlice& first = rotation.first;
  const Shape& shape = rotation.shape;
  constexpr size_t kMaxRotationRank = 5;
  if (shape.empty() || shape.size() > kMaxRotationRank || !shape.back().is_constant()) return kNoTensor;
  const int64_t channel_count = shape.back().value();
  const bool is_interleaved = channel_count != 2 * first.length;
  if (is_interleaved && (first.period != 2 || channel_count % 2 != 0)) return kNoTensor;
  Shape table_shape = builder.shape(rotation.cos);
  const Shape cos_shape = ExpandRank(table_shape, kMaxRank);
  const Shape sin_shape = ExpandRank(builder.shape(rotation.sin), kMaxRank);
  if (cos_shape != sin_shape) return kNoTensor;
  if (rotation.has_unit_last_axis && !table_shape.empty()) table_shape.pop_back();
  if (table_shape.empty() || table_shape.back() != (has_half_tables ? channel_count / 2 : channel_count))
    return kNoTensor;

  TensorId x = first.source;
  if (first.period == 2 * first.length) {
    x = builder.AddReshape(x, shape);
  } else {
    Shape whole = shape;
    whole.back() = first.period;
    Extents begin(shape.size(), 0);
    Extents size(shape.size(), -1);
    begin.back() = first.offset;
    size.back() = channel_count;
    x = builder.Add("SLICE", {builder.AddReshape(x, whole), builder.AddIntegers(begin), builder.AddIntegers(size)});
  }
  const TensorId cos = builder.AddReshape(rotation.cos, table_shape);
  TensorId sin = builder.AddReshape(rotation.sin, table_shape);
  if (rotation.sin_sign < 0) sin = builder.Add("NEG", {sin});
  Attributes attributes;
  if (is_interleaved) attributes.Set("interleaved", 1);
  return builder.AddFusedNode(kRotaryEmbedding, {x, cos, sin}, std::move(attributes), shape);
}

}  // namespace
}  // namespace tenon::fusion

namespace tenon::rules {

bool FuseRotaryEmbedding(GraphRewriter& rewriter, const Node& root) {
  using namespace fusion;
  if (!FindFloatProducer(rewriter, root.outputs[0], {"CONCATENATION", "PACK", "ADD", "SUB"})) return false;
  const bool is_join = root.op == "CONCATENATION" || root.op == "PACK";
  if (root.op == "PACK" && root.inputs.size() != 2) return false;
  RotationMatcher matcher(rewriter);
  const std::optional<Rotation> rotation = is_join ? matcher.MatchJoinOfSums(root) : matcher.MatchSumWithJoin(root);
  if (!rotation || !rewriter.IsClosed(matcher.members())) return false;
  NodeBuilder builder = rewriter.MakeBuilder();
  const TensorId rotated = AddRotation(builder, *rotation, is_join);
  if (rotated == kNoTensor) return false;
  if (root.inputs.size() == 2) return rewriter.Replace(builder, rotated);

  // The other inputs of the concatenation are the channels that a partial rotation leaves unchanged.
  Shape joined = builder.shape(root.inputs[0]);
  joined[GetResolvedAttribute(root, "axis")[0]] *= 2;
  Node join = root;
  join.inputs.erase(join.inputs.begin());
  join.inputs[0] = builder.AddReshape(rotated, joined);
  return rewriter.Replace(builder, builder.AddCopy(std::move(join)));
}

}  // namespace tenon::rules
