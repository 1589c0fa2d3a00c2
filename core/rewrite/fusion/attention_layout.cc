// A *row* is one softmax. Each operand is described by index maps from the row, the key and the channel, which are
// composed with every step back to the operand's sources. The row is then split into batch, key head, group and query
// so that the fewest steps remain.
#include "core/rewrite/fusion/attention_layout.h"

#include <algorithm>
#include <ranges>

#include "core/rewrite/permutation_chain.h"

namespace tenon::fusion {
namespace {

struct OperandView {
  TensorId source = kNoTensor;
  IndexMap rows;
  IndexMap keys;
  IndexMap channels;
  double scale = 1;
};

// The views of one operand, each on an earlier tensor than the one before. A copy separates any two of them.
using OperandTrace = std::vector<OperandView>;

enum class OperandRole : uint8_t { kQuery, kKeyOrValue, kMask };

struct RowSplit {
  Dim batch;
  Dim key_heads;
  Dim group;  // Query heads for each key head.
  Dim queries;
};

std::optional<OperandView> ComposeView(const OperandView& view, TensorId source, const IndexMap& map) {
  const std::optional<IndexMap> rows = Compose(view.rows, map);
  const std::optional<IndexMap> keys = Compose(view.keys, map);
  const std::optional<IndexMap> channels = Compose(view.channels, map);
  if (!rows || !keys || !channels) return std::nullopt;
  return OperandView{source, *rows, *keys, *channels, view.scale};
}

OperandTrace TraceOperand(const GraphRewriter& rewriter, const OperandView& first, OperandRole role) {
  OperandTrace trace = {first};
  for (int length = 0; length < kMaxChainLength; ++length) {
    const std::optional<LayoutStep> step = MatchLayoutStep(rewriter, trace.back().source);
    if (!step || (role == OperandRole::kMask && step->scale != 1)) break;
    if (step->scale == 1 && IsIdentity(step->map)) {
      trace.back().source = step->source;
      continue;
    }
    std::optional<OperandView> earlier = ComposeView(trace.back(), step->source, step->map);
    if (!earlier) break;
    earlier->scale *= step->scale;
    trace.push_back(*std::move(earlier));
  }
  return trace;
}

// One digit for each of the operand's four axes, or nullopt if `view` has no such form. An axis that is broadcast has
// extent 1.
std::optional<IndexMap> SplitView(const OperandView& view, const RowSplit& split, OperandRole role) {
  const Dim shared_rows = split.group * split.queries;
  const auto take_rows = [&](const Dim& extent, const Dim& stride) { return Compose({{extent, stride}}, view.rows); };
  IndexMap axes;
  const auto append = [&](const std::optional<IndexMap>& digits, bool may_broadcast) {
    if (!digits || digits->size() > 1) return false;
    const bool is_broadcast = !digits->empty() && digits->front().stride == 0;
    axes.push_back(digits->empty() || is_broadcast ? IndexDigit{1, 0} : digits->front());
    return may_broadcast || !is_broadcast;
  };
  if (!append(take_rows(split.batch, split.key_heads * shared_rows), role != OperandRole::kQuery)) return std::nullopt;
  bool is_valid = false;
  if (role == OperandRole::kKeyOrValue) {
    const std::optional<IndexMap> shared = take_rows(shared_rows, 1);
    is_valid = shared && HasOnlyZeroStrides(*shared) && append(take_rows(split.key_heads, shared_rows), false) &&
               append(Coalesce(view.keys), false) && append(Coalesce(view.channels), false);
  } else {
    const bool is_mask = role == OperandRole::kMask;
    is_valid = append(take_rows(split.key_heads * split.group, split.queries), is_mask) &&
               append(take_rows(split.queries, 1), is_mask) &&
               append(Coalesce(is_mask ? view.keys : view.channels), is_mask);
  }
  return is_valid ? std::optional(axes) : std::nullopt;
}

std::optional<AttentionOperand> SelectOperand(const GraphRewriter& rewriter, const OperandTrace& trace,
                                              const RowSplit& split, OperandRole role) {
  // A key or a value may be a cache, which is much larger than the other operands.
  const int copy_cost = role == OperandRole::kKeyOrValue ? 256 : 32;
  // The query's own axes are the best guess at those of the result, whose transpose the composite can then absorb.
  const int reshape_cost = role == OperandRole::kQuery ? 8 : 1;
  std::optional<AttentionOperand> best;
  for (const auto [skipped_count, view] : std::views::enumerate(std::views::reverse(trace))) {
    const int remaining_cost = static_cast<int>(skipped_count) * copy_cost;
    if (best && best->cost <= remaining_cost) break;
    const std::optional<IndexMap> axes = SplitView(view, split, role);
    const std::optional<Extents> order = axes ? FindStorageOrder(*axes) : std::nullopt;
    if (!order) continue;
    AttentionOperand operand = {.source = view.source, .axes = InvertPermutation(*order), .scale = view.scale};
    for (const int64_t axis : *order) operand.stored_shape.push_back((*axes)[axis].extent);
    const Shape& source = rewriter.shape(view.source);
    if (ElementCount(source) != ElementCount(operand.stored_shape)) continue;
    operand.needs_transpose = role == OperandRole::kMask ? !std::ranges::is_sorted(*order)
                                                         : order->back() < (role == OperandRole::kQuery ? 3 : 2);
    operand.cost = remaining_cost + (operand.needs_transpose ? copy_cost : 0) +
                   (ExpandRank(source, 4) == operand.stored_shape ? 0 : reshape_cost);
    if (!best || operand.cost < best->cost) best = std::move(operand);
  }
  return best;
}

// An input of BATCH_MATMUL, seen from its output.
struct MatrixOperand {
  IndexMap batch;
  IndexDigit kept;
  IndexDigit summed;
};

// The batch axes are broadcast to the output's if `is_broadcast`, which fails for sizes that are not proven equal.
std::optional<MatrixOperand> DescribeMatrixOperand(const GraphRewriter& rewriter, const Node& product, int position,
                                                   bool is_broadcast) {
  const Shape& shape = rewriter.shape(product.inputs[position]);
  Shape full = is_broadcast ? rewriter.shape(product.outputs[0]) : shape;
  std::copy(shape.end() - 2, shape.end(), full.end() - 2);
  const std::optional<IndexMap> map = MakeBroadcastMap(shape, full);
  if (!map) return std::nullopt;
  MatrixOperand operand = {IndexMap(map->begin(), map->end() - 2), map->end()[-2], map->back()};
  if (product.attributes.Bool(position == 0 ? "adj_x" : "adj_y") == (position == 0))
    std::swap(operand.kept, operand.summed);
  return operand;
}

bool IsBroadcast(const IndexDigit& digit) { return digit.stride == 0; }

bool IsDigit(const IndexMap& map, const IndexDigit& digit) { return Coalesce(map) == Coalesce({digit}); }

IndexMap AppendDigits(IndexMap map, std::initializer_list<IndexDigit> digits) {
  map.insert(map.end(), digits);
  return map;
}

class LayoutFinder {
 public:
  LayoutFinder(const GraphRewriter& rewriter, const AttentionPattern& pattern)
      : rewriter_(rewriter), pattern_(pattern) {}

  // Requires the sizes of all operands to be provably consistent.
  std::optional<AttentionLayout> FindProvenLayout() {
    const Node& product = *pattern_.value_product;
    const int position = pattern_.weights_position;
    const std::optional<MatrixOperand> weights = DescribeMatrixOperand(rewriter_, product, position, true);
    const std::optional<MatrixOperand> value = DescribeMatrixOperand(rewriter_, product, 1 - position, true);
    if (!weights || !value || std::ranges::any_of(weights->batch, IsBroadcast)) return std::nullopt;
    const IndexMap rows = AppendDigits(weights->batch, {weights->kept});
    const std::optional<OperandView> scores =
        TraceScores(OperandView{product.inputs[position], rows, {weights->summed}});
    if (!scores || !TraceQueryAndKey(*scores)) return std::nullopt;
    value_ = TraceOperand(rewriter_,
                          {product.inputs[1 - position],
                           AppendDigits(value->batch, {{weights->kept.extent, 0}}),
                           {value->summed},
                           {value->kept}},
                          OperandRole::kKeyOrValue);

    Shape softmax = ExpandRank(rewriter_.shape(pattern_.softmax->inputs[0]), 4);
    softmax.pop_back();
    const Dim row_count = ElementCount(softmax);
    for (const RowSplit& split : ListRowSplits(rows, MakeDenseMap(softmax), row_count)) {
      const Shape result = {split.batch, split.key_heads * split.group, split.queries};
      const int cost = (result == softmax ? 0 : 4) + (split.group == 1 ? 0 : 2);
      TrySplits({split, split, split}, {result[0], result[1], result[2], value->kept.extent}, cost);
    }
    return best_;
  }

  // For direct scores of rank 4. Each operand keeps its own sizes, and the masks stay as they are.
  std::optional<AttentionLayout> FindDirectLayout() {
    masks_.clear();
    const std::array<std::pair<const Node*, int>, 3> inputs = {
        {{pattern_.score_product, 0}, {pattern_.score_product, 1}, {pattern_.value_product, 1}}};
    std::array<MatrixOperand, 3> operands;
    std::array<TensorId, 3> tensors = {};
    for (auto&& [input, operand, tensor] : std::views::zip(inputs, operands, tensors)) {
      tensor = input.first->inputs[input.second];
      if (rewriter_.shape(tensor).size() != 4 || !rewriter_.shape(tensor)[1].is_constant()) return std::nullopt;
      operand = *DescribeMatrixOperand(rewriter_, *input.first, input.second, false);
    }
    const auto& [query, key, value] = operands;
    const Shape& result = rewriter_.shape(pattern_.value_product->outputs[0]);
    const Dim head_count = query.batch[1].extent;
    const auto is_enlarged = [](const Dim& before, const Dim& after) { return before == 1 && after != 1; };
    if (result.size() != 4 || result[1] != head_count || is_enlarged(query.batch[0].extent, result[0]) ||
        is_enlarged(query.kept.extent, result[2]) || is_enlarged(key.kept.extent, value.summed.extent)) {
      return std::nullopt;
    }
    query_ = TraceOperand(rewriter_, {tensors[0], AppendDigits(query.batch, {query.kept}), {}, {query.summed}},
                          OperandRole::kQuery);
    const auto trace_heads = [&](TensorId tensor, IndexMap batch, const IndexDigit& keys, const IndexDigit& channels) {
      if (batch[1].extent == 1) batch[1] = {head_count, 0};
      return TraceOperand(rewriter_, {tensor, batch, {keys}, {channels}}, OperandRole::kKeyOrValue);
    };
    key_ = trace_heads(tensors[1], key.batch, key.kept, key.summed);
    value_ = trace_heads(tensors[2], value.batch, value.summed, value.kept);
    std::vector<Dim> groups = {1};
    for (const OperandView& view : key_) {
      if (!view.rows.empty() && view.rows.back().stride == 0) groups.push_back(view.rows.back().extent);
    }
    for (const Dim& group : groups) {
      const std::optional<Dim> key_heads = FindExactQuotient(head_count, group);
      if (!key_heads) continue;
      TrySplits({{{query.batch[0].extent, *key_heads, group, query.kept.extent},
                  {key.batch[0].extent, *key_heads, group, 1},
                  {value.batch[0].extent, *key_heads, group, 1}}},
                result, 0);
    }
    // A key that is broadcast to another batch than the query's may determine the batch of the result.
    const auto keeps_batch = [&](const AttentionOperand& operand, const Dim& batch) {
      return operand.stored_shape[operand.axes[0]] == batch || batch == query.batch[0].extent;
    };
    if (!best_ || !keeps_batch(best_->key, key.batch[0].extent) || !keeps_batch(best_->value, value.batch[0].extent))
      return std::nullopt;
    for (const AttentionMask& mask : pattern_.masks)
      best_->masks.push_back({mask.tensor, rewriter_.shape(mask.tensor)});
    return best_;
  }

 private:
  // Follows the pattern's steps from the weights to the first product, and traces each mask on the way.
  std::optional<OperandView> TraceScores(std::optional<OperandView> view) {
    for (const auto& [node, input] : pattern_.steps) {
      const Shape& shape = rewriter_.shape(node->outputs[0]);
      if (!HaveSameCount(rewriter_, input, node->outputs[0])) return std::nullopt;
      if (node == pattern_.softmax && (shape.empty() || !IsDigit(view->keys, {shape.back(), 1}))) return std::nullopt;
      if (const auto mask = std::ranges::find(pattern_.masks, node, &AttentionMask::consumer);
          mask != pattern_.masks.end()) {
        const std::optional<IndexMap> map = MakeBroadcastMap(rewriter_.shape(mask->tensor), shape);
        const std::optional<OperandView> mask_view = map ? ComposeView(*view, mask->tensor, *map) : std::nullopt;
        if (!mask_view) return std::nullopt;
        masks_.push_back(TraceOperand(rewriter_, *mask_view, OperandRole::kMask));
      }
      if (node->op == "TRANSPOSE") view = ComposeView(*view, input, *GetPermutationMap(rewriter_.graph(), *node));
      if (!view) break;
    }
    return view;
  }

  bool TraceQueryAndKey(const OperandView& scores) {
    const Node& product = *pattern_.score_product;
    const std::optional<MatrixOperand> left = DescribeMatrixOperand(rewriter_, product, 0, true);
    const std::optional<MatrixOperand> right = DescribeMatrixOperand(rewriter_, product, 1, true);
    if (!left || !right) return false;
    const bool is_key_right = IsDigit(scores.keys, {right->kept.extent, 1});
    if (!is_key_right && !IsDigit(scores.keys, {left->kept.extent, right->kept.extent})) return false;
    std::optional<OperandView> query =
        ComposeView(scores, product.inputs[0], AppendDigits(left->batch, {left->kept, {right->kept.extent, 0}}));
    std::optional<OperandView> key =
        ComposeView(scores, product.inputs[1], AppendDigits(right->batch, {{left->kept.extent, 0}, right->kept}));
    if (!query || !key) return false;
    query->channels = {left->summed};
    key->channels = {right->summed};
    if (!is_key_right) std::swap(query, key);
    query->keys = {};
    query_ = TraceOperand(rewriter_, *query, OperandRole::kQuery);
    key_ = TraceOperand(rewriter_, *key, OperandRole::kKeyOrValue);
    return true;
  }

  // The splits whose boundaries are all boundaries between digits of some operand.
  std::vector<RowSplit> ListRowSplits(const IndexMap& product_rows, const IndexMap& softmax_rows,
                                      const Dim& row_count) const {
    constexpr size_t kMaxBoundaryCount = 8;
    std::vector<Dim> boundaries = {1};
    const auto add_boundaries = [&](const IndexMap& rows) {
      Dim boundary = 1;
      for (const IndexDigit& digit : std::views::reverse(rows)) {
        boundary *= digit.extent;
        if (boundaries.size() < kMaxBoundaryCount && !std::ranges::contains(boundaries, boundary))
          boundaries.push_back(boundary);
      }
    };
    add_boundaries(product_rows);
    add_boundaries(softmax_rows);
    for (const OperandTrace* trace : {&key_, &value_, &query_}) add_boundaries(trace->back().rows);
    if (const Shape& query = rewriter_.shape(query_.back().source); query.size() == 4)
      add_boundaries(MakeDenseMap(Shape(query.begin(), query.end() - 1)));
    for (const OperandTrace& trace : masks_) add_boundaries(trace.back().rows);

    std::vector<RowSplit> splits;
    for (const Dim& batch_rows : std::views::reverse(boundaries)) {
      const std::optional<Dim> batch = FindExactQuotient(row_count, batch_rows);
      for (const Dim& head_rows : boundaries) {
        const std::optional<Dim> key_heads = batch ? FindExactQuotient(batch_rows, head_rows) : std::nullopt;
        for (const Dim& queries : boundaries) {
          const std::optional<Dim> group = key_heads ? FindExactQuotient(head_rows, queries) : std::nullopt;
          if (group && group->is_constant()) splits.push_back({*batch, *key_heads, *group, queries});
        }
      }
    }
    return splits;
  }

  // `splits` are those of the query, the key and the value. Keeps the layout if it is the cheapest so far.
  void TrySplits(const std::array<RowSplit, 3>& splits, const Shape& result_shape, int cost) {
    AttentionLayout layout = {.result_shape = result_shape};
    const auto select = [&](AttentionOperand& operand, const OperandTrace& trace, int index, OperandRole role) {
      std::optional<AttentionOperand> selected = SelectOperand(rewriter_, trace, splits[index], role);
      if (!selected) return false;
      cost += selected->cost;
      operand = *std::move(selected);
      return !best_ || cost < best_cost_;
    };
    if ((best_ && cost >= best_cost_) || !select(layout.key, key_, 1, OperandRole::kKeyOrValue) ||
        !select(layout.value, value_, 2, OperandRole::kKeyOrValue) ||
        !select(layout.query, query_, 0, OperandRole::kQuery)) {
      return;
    }
    // The composite does not broadcast just one of them over the batch.
    const auto is_unbatched = [](const AttentionOperand& operand) {
      return operand.stored_shape[operand.axes[0]] == 1;
    };
    if (is_unbatched(layout.key) != is_unbatched(layout.value)) return;
    for (const OperandTrace& mask : masks_) {
      if (!select(layout.masks.emplace_back(), mask, 0, OperandRole::kMask)) return;
    }
    best_ = std::move(layout);
    best_cost_ = cost;
  }

  const GraphRewriter& rewriter_;
  const AttentionPattern& pattern_;
  OperandTrace query_;
  OperandTrace key_;
  OperandTrace value_;
  std::vector<OperandTrace> masks_;
  std::optional<AttentionLayout> best_;
  int best_cost_ = 0;
};

}  // namespace

std::optional<AttentionLayout> FindAttentionLayout(const GraphRewriter& rewriter, const AttentionPattern& pattern) {
  LayoutFinder finder(rewriter, pattern);
  if (std::optional<AttentionLayout> layout = finder.FindProvenLayout()) return layout;
  return HasDirectScores(rewriter, pattern) ? finder.FindDirectLayout() : std::nullopt;
}

bool HasDirectScores(const GraphRewriter& rewriter, const AttentionPattern& pattern) {
  return pattern.weights_position == 0 && !pattern.value_product->attributes.Bool("adj_x") &&
         std::ranges::none_of(pattern.steps, [&](const ScoreStep& step) {
           return GetPermutationMap(rewriter.graph(), *step.node).has_value();
         });
}

}  // namespace tenon::fusion
