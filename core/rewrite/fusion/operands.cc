#include "core/rewrite/fusion/operands.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "core/infer/fold.h"
#include "core/ops/op_def.h"
#include "core/rewrite/permutation_chain.h"
#include "core/rewrite/rules.h"

namespace tenon::fusion {
namespace {

using rules::GetResolvedAttribute;

Dim CountFromAxis(const Shape& shape, int64_t axis) { return ElementCount(Shape(shape.begin() + axis, shape.end())); }

std::optional<float> GetUniformConstant(const Tensor& constant) {
  const TensorView view = GetConstantView(constant);
  const auto get_uniform = [](auto values) {
    const bool is_uniform =
        !values.empty() && std::ranges::all_of(values, [&](auto each) { return each == values[0]; });
    return is_uniform ? std::optional<float>(values[0]) : std::nullopt;
  };
  if (constant.type == DataType::kFloat32) return get_uniform(view.As<float>());
  return constant.type == DataType::kBool ? get_uniform(view.As<uint8_t>()) : std::nullopt;
}

// The map of a result whose axis `axis` selects the entries `indices` of that axis of `input`, if they repeat each
// entry in turn or the whole axis.
std::optional<IndexMap> MakeRepetitionMap(const Shape& input, int64_t axis, const std::vector<int64_t>& indices) {
  const int64_t extent = input[axis].value();
  if (!input[axis].is_constant() || extent == 0 || indices.empty() || indices.size() % extent != 0) return std::nullopt;
  const int64_t repeat_count = std::ssize(indices) / extent;
  bool repeats_entries = true;
  bool repeats_axis = true;
  for (const auto [position, index] : std::views::enumerate(indices)) {
    repeats_entries &= index == position / repeat_count;
    repeats_axis &= index == position % extent;
  }
  if (!repeats_entries && !repeats_axis) return std::nullopt;
  IndexMap map = MakeDenseMap(input);
  map.insert(map.begin() + axis + (repeats_entries ? 1 : 0), {repeat_count, 0});
  return map;
}

std::optional<IndexMap> MatchGatherMap(const GraphRewriter& rewriter, const Node& gather) {
  const Tensor& positions = rewriter.tensor(gather.inputs[1]);
  const bool is_nd = gather.op == "GATHER_ND";
  constexpr int64_t kMaxIndexCount = 4096;
  if (!positions.is_constant() || gather.attributes.Int("batch_dims") != 0 ||
      ElementCount(positions.stored_shape) > kMaxIndexCount ||
      (is_nd && (positions.stored_shape.empty() || positions.stored_shape.back() != 1))) {
    return std::nullopt;
  }
  std::vector<int64_t> indices(ElementCount(positions.stored_shape));
  for (auto&& [i, index] : std::views::enumerate(indices)) index = GetIntegerAt(GetConstantView(positions), i);
  return MakeRepetitionMap(rewriter.shape(gather.inputs[0]), is_nd ? 0 : GetResolvedAttribute(gather, "axis")[0],
                           indices);
}

std::optional<IndexMap> MatchTileMap(const Shape& input, const Shape& output) {
  IndexMap map;
  for (const auto& [digit, extent] : std::views::zip(MakeDenseMap(input), output)) {
    const std::optional<Dim> repeat_count = FindExactQuotient(extent, digit.extent);
    if (!repeat_count) return std::nullopt;
    map.insert(map.end(), {{*repeat_count, 0}, digit});
  }
  return map;
}

// A CONCATENATION or PACK of copies of one tensor, or of its slices with each one repeated.
std::optional<LayoutStep> MatchJoinedCopies(const GraphRewriter& rewriter, const Node& join) {
  const TensorId first = join.inputs[0];
  const auto is_like_first = [&](TensorId id) { return rewriter.shape(id) == rewriter.shape(first); };
  if (rules::HasActivation(join) || !std::ranges::all_of(join.inputs, is_like_first)) return std::nullopt;
  const int64_t axis = GetResolvedAttribute(join, "axis")[0];
  const Shape& shape = rewriter.shape(first);
  const Dim outer = ElementCount(Shape(shape.begin(), shape.begin() + axis));
  const Dim length = CountFromAxis(shape, axis);
  if (std::ranges::count(join.inputs, first) == std::ssize(join.inputs))
    return LayoutStep{first, {{outer, length}, {std::ssize(join.inputs), 0}, {length, 1}}};
  const std::optional<PeriodicSlice> leading = MatchPeriodicSlice(rewriter, first);
  if (!leading || length != leading->length || leading->period % leading->length != 0) return std::nullopt;
  std::vector<int64_t> indices;
  for (const TensorId input : join.inputs) {
    const std::optional<PeriodicSlice> slice = MatchPeriodicSlice(rewriter, input);
    if (!slice || slice->source != leading->source || slice->length != leading->length ||
        slice->period != leading->period || slice->offset % slice->length != 0) {
      return std::nullopt;
    }
    indices.push_back(slice->offset / slice->length);
  }
  const std::optional<IndexMap> map = MakeRepetitionMap({outer, leading->period / leading->length, length}, 1, indices);
  return map ? std::optional<LayoutStep>({leading->source, *map}) : std::nullopt;
}

std::optional<LayoutStep> MatchScalarProduct(const GraphRewriter& rewriter, const Node& node) {
  const bool divides = node.op == "DIV";
  for (int position = 0; position < (divides ? 1 : 2); ++position) {
    const std::optional<float> value = GetUniformValue(rewriter, node.inputs[1 - position]);
    if (!value || !std::isnormal(*value)) continue;
    const TensorId source = node.inputs[position];
    const std::optional<IndexMap> map = MakeBroadcastMap(rewriter.shape(source), rewriter.shape(node.outputs[0]));
    if (map) return LayoutStep{source, *map, divides ? 1.0 / *value : *value};
  }
  return std::nullopt;
}

bool IsWholeSlice(const GraphRewriter& rewriter, const Node& node) {
  return (node.op == "SLICE" || node.op == "STRIDED_SLICE") &&
         HaveSameCount(rewriter, node.inputs[0], node.outputs[0]) &&
         std::ranges::all_of(GetResolvedAttribute(node, "step"), [](int64_t step) { return step == 1; });
}

// The position and the size of the part of one axis that a node's output takes.
struct AxisRange {
  TensorId input = kNoTensor;
  int64_t axis = -1;
  int64_t begin = 0;
  int64_t count = 1;
  int64_t step = 1;
};

std::optional<AxisRange> MatchSliceRange(const GraphRewriter& rewriter, const Node& slice) {
  const Shape& input = rewriter.shape(slice.inputs[0]);
  const Shape& output = rewriter.shape(slice.outputs[0]);
  const ExtentsView begin = GetResolvedAttribute(slice, "begin");
  const ExtentsView step = GetResolvedAttribute(slice, "step");
  const ExtentsView count = GetResolvedAttribute(slice, "count");
  std::optional<AxisRange> range;
  for (int64_t axis = 0; axis < std::ssize(begin); ++axis) {
    // A symbolic axis must be whole, which the element counts prove below.
    if (begin[axis] == 0 && step[axis] == 1 && (!input[axis].is_constant() || input[axis] == count[axis])) continue;
    if (range || !input[axis].is_constant() || begin[axis] < 0 || count[axis] <= 0 || step[axis] <= 0)
      return std::nullopt;
    range = {slice.inputs[0], axis, begin[axis], count[axis], count[axis] == 1 ? 1 : step[axis]};
  }
  return range && ElementCount(output) * input[range->axis] == ElementCount(input) * range->count ? range
                                                                                                  : std::nullopt;
}

std::optional<AxisRange> MatchAxisRange(const GraphRewriter& rewriter, const Node& node, TensorId output) {
  if (node.op == "SLICE" || node.op == "STRIDED_SLICE") return MatchSliceRange(rewriter, node);
  if (node.op != "SPLIT" && node.op != "SPLIT_V" && node.op != "UNPACK") return std::nullopt;
  const ExtentsView axis = GetResolvedAttribute(node, "axis");
  if (axis.empty() || axis[0] == kUnknown) return std::nullopt;
  AxisRange range = {node.inputs[node.op == "SPLIT" ? 1 : 0], axis[0]};
  for (const TensorId each : node.outputs) {
    const Dim count = node.op == "UNPACK" ? Dim(1) : rewriter.shape(each)[range.axis];
    if (!count.is_constant()) break;
    range.count = count.value();
    if (each == output) return range;
    range.begin += range.count;
  }
  return std::nullopt;
}

}  // namespace

bool IsFloat32(const GraphRewriter& rewriter, TensorId id) { return rewriter.tensor(id).type == DataType::kFloat32; }

bool HaveSameCount(const GraphRewriter& rewriter, TensorId a, TensorId b) {
  return rewriter.shape(a) == rewriter.shape(b) || ElementCount(rewriter.shape(a)) == ElementCount(rewriter.shape(b));
}

const Node* FindFloatProducer(const GraphRewriter& rewriter, TensorId id, std::initializer_list<std::string_view> ops) {
  const Node* node = rewriter.FindProducer(id, ops);
  return node && IsFloat32(rewriter, id) && !rules::HasActivation(*node) ? node : nullptr;
}

TensorId SkipReshapes(const GraphRewriter& rewriter, TensorId id, Members* members) {
  for (int length = 0; length < kMaxChainLength; ++length) {
    const Node* node = rewriter.FindProducer(id);
    if (!node || !IsReshape(rewriter.graph(), *node)) break;
    if (members) members->push_back(node);
    id = node->inputs[0];
  }
  return id;
}

std::optional<float> GetUniformValue(const GraphRewriter& rewriter, TensorId id) {
  // Constant folding leaves large broadcasts to the run.
  const auto skip_repetition = [&](TensorId tensor) {
    for (int length = 0; length < kMaxChainLength; ++length) {
      const Node* node =
          rewriter.FindProducer(tensor, {"RESHAPE", "EXPAND_DIMS", "TRANSPOSE", "BROADCAST_TO", "TILE", "FILL"});
      if (!node) break;
      tensor = node->inputs[node->op == "FILL" ? 1 : 0];
    }
    return tensor;
  };
  const auto get_constant = [&](TensorId tensor) {
    return rewriter.tensor(tensor).is_constant() ? GetUniformConstant(rewriter.tensor(tensor)) : std::nullopt;
  };
  id = skip_repetition(id);
  const Node* select = rewriter.FindProducer(id, {"SELECT", "SELECT_V2"});
  if (!select) return get_constant(id);
  const std::optional<float> condition = get_constant(skip_repetition(select->inputs[0]));
  return condition ? get_constant(skip_repetition(select->inputs[*condition != 0 ? 1 : 2])) : std::nullopt;
}

std::optional<LayoutStep> MatchLayoutStep(const GraphRewriter& rewriter, TensorId result) {
  const Node* node = rewriter.FindProducer(result);
  if (!node || node->inputs.empty() || std::ranges::contains(rewriter.shape(result), Dim(0))) return std::nullopt;
  if (FindFloatProducer(rewriter, result, {"MUL", "DIV"})) return MatchScalarProduct(rewriter, *node);
  if (node->op == "CONCATENATION" || node->op == "PACK") return MatchJoinedCopies(rewriter, *node);
  std::optional<IndexMap> map = GetPermutationMap(rewriter.graph(), *node);
  const TensorId source = node->inputs[0];
  if (node->op == "BROADCAST_TO") map = MakeBroadcastMap(rewriter.shape(source), rewriter.shape(result));
  if (IsWholeSlice(rewriter, *node)) map = MakeDenseMap(rewriter.shape(source));
  if (node->op == "TILE") map = MatchTileMap(rewriter.shape(source), rewriter.shape(result));
  if (node->op == "GATHER" || node->op == "GATHER_ND") map = MatchGatherMap(rewriter, *node);
  if (!map || rewriter.tensor(source).type != rewriter.tensor(result).type) return std::nullopt;
  return LayoutStep{source, *std::move(map)};
}

std::optional<PeriodicSlice> MatchPeriodicSlice(const GraphRewriter& rewriter, TensorId id) {
  id = SkipReshapes(rewriter, id);
  const Node* node = rewriter.FindProducer(id);
  const std::optional<AxisRange> range = node ? MatchAxisRange(rewriter, *node, id) : std::nullopt;
  if (!range) return std::nullopt;
  const Shape& input = rewriter.shape(range->input);
  const Dim inner = CountFromAxis(input, range->axis + 1);
  const Dim& extent = input[range->axis];
  if (!inner.is_constant() || inner == 0 || !extent.is_constant() || range->count == 0) return std::nullopt;
  const TensorId source = SkipReshapes(rewriter, range->input);
  const int64_t stride = inner.value();
  if (range->step == 1)
    return PeriodicSlice{source, range->begin * stride, range->count * stride, extent.value() * stride};
  if (extent != range->count * range->step) return std::nullopt;
  return PeriodicSlice{source, range->begin * stride, stride, range->step * stride};
}

std::optional<Dim> GetReducedRowSize(const GraphRewriter& rewriter, const Node& reduction) {
  const ExtentsView axes = GetResolvedAttribute(reduction, "axes");
  if (axes.empty()) return std::nullopt;
  Dim size = 1;
  for (const auto [axis, extent] : std::views::enumerate(rewriter.shape(reduction.inputs[0]))) {
    if (std::ranges::contains(axes, axis)) {
      size *= extent;
    } else if (size != 1 && extent != 1) {
      return std::nullopt;
    }
  }
  return size;
}

const Node* MatchRowReduction(const GraphRewriter& rewriter, const Node& consumer, TensorId operand, Members& members) {
  const Shape& full = rewriter.shape(consumer.outputs[0]);
  std::optional<IndexMap> map = MakeBroadcastMap(rewriter.shape(operand), full);
  for (int length = 0; map && !full.empty() && length < kMaxChainLength; ++length) {
    const Node* node = rewriter.FindProducer(operand);
    if (!node) break;
    members.push_back(node);
    if (const std::optional<LayoutStep> step = MatchLayoutStep(rewriter, operand); step && step->scale == 1) {
      map = Compose(*map, step->map);
      operand = step->source;
    } else if (node->op == "LOGICAL_NOT") {
      operand = node->inputs[0];
    } else if (node->op == "MAXIMUM") {
      const auto is_neutral = [&](TensorId id) {
        return GetUniformValue(rewriter, id) == -std::numeric_limits<float>::infinity();
      };
      const size_t kept = is_neutral(node->inputs[0]) ? 1 : 0;
      if (!is_neutral(node->inputs[1 - kept]) || !HaveSameCount(rewriter, node->inputs[kept], operand)) break;
      operand = node->inputs[kept];
    } else {
      const IndexMap expected = {{ElementCount(rewriter.shape(operand)), 1}, {full.back(), 0}};
      const bool matches = (node->op == "SUM" || node->op.starts_with("REDUCE_")) &&
                           GetReducedRowSize(rewriter, *node) == full.back() && Coalesce(*map) == Coalesce(expected);
      return matches ? node : nullptr;
    }
  }
  return nullptr;
}

}  // namespace tenon::fusion
