// REDUCE_WINDOW and STABLEHLO_REDUCE_WINDOW reduce each position of a sliding window to one element.
#include <algorithm>

#include "core/base/text.h"
#include "core/ops/indexing/combiner.h"
#include "core/ops/layout/common.h"
#include "core/ops/layout/dilate.h"

namespace tenon::ops {
namespace {

constexpr std::pair<std::string_view, Combiner> kFunctions[] = {
    {"ADD", Combiner::kAdd},         {"MUL", Combiner::kMultiply}, {"MINIMUM", Combiner::kMinimum},
    {"MAXIMUM", Combiner::kMaximum}, {"ALL", Combiner::kAnd},      {"ANY", Combiner::kOr},
};

Result<Combiner> GetCombiner(const Node& node) {
  if (node.op != "REDUCE_WINDOW") return GetBodyCombiner(node);
  for (const auto& [name, combiner] : kFunctions) {
    if (name == node.attributes.Text("reduce_function")) return combiner;
  }
  return MakeInvalidModelError("option reduce_function is {}, but must be ADD, MUL, MINIMUM, MAXIMUM, ALL or ANY",
                               QuoteText(node.attributes.Text("reduce_function")));
}

// By StableHLO's definition, a window that does not fit has no positions, which is not an error.
Status InferWindowShape(ShapeContext& op, Shape shape, const Shape& window, const Shape& strides,
                        const Shape& dilation) {
  TENON_TRY(op.RequireScalar(1));
  TENON_TRY(GetCombiner(op.node()));
  op.Resolve("window", window);
  op.Resolve("window_strides", strides);
  op.Resolve("window_dilation", dilation);
  op.Resolve("padded_shape", shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (window[axis] == 0 || strides[axis] == 0 || dilation[axis] == 0) {
      return MakeInvalidInputError(
          "the window size, stride and dilation on axis {} are {}, {} and {}, but must be positive", axis,
          window[axis].ToString(), strides[axis].ToString(), dilation[axis].ToString());
    }
    shape[axis] = Max(FloorDiv(shape[axis] - (window[axis] - 1) * dilation[axis] - 1, strides[axis]) + 1, 0);
  }
  op.SetOutput(0, std::move(shape));
  return {};
}

Status InferReduceWindow(ShapeContext& op) {
  TENON_ASSIGN(const Shape window, ReadExactSizes(op, 2, op.rank(0), "one for each axis"));
  TENON_ASSIGN(const Shape strides, ReadExactSizes(op, 3, op.rank(0), "one for each axis"));
  TENON_ASSIGN(const Shape dilation, ReadExactSizes(op, 4, op.rank(0), "one for each axis"));
  return InferWindowShape(op, op.shape(0), window, strides, dilation);
}

Status InferStableHloReduceWindow(ShapeContext& op) {
  const int rank = op.rank(0);
  TENON_ASSIGN(const Shape window, ReadListAttribute(op, "window_dimensions", rank, 1, 1));
  TENON_ASSIGN(const Shape strides, ReadListAttribute(op, "window_strides", rank, 1, 1));
  TENON_ASSIGN(const Shape dilation, ReadListAttribute(op, "window_dilations", rank, 1, 1));
  TENON_ASSIGN(const Shape base_dilation, ReadListAttribute(op, "base_dilations", rank, 1, 1));
  TENON_ASSIGN(const Shape padding, ReadListAttribute(op, "padding", 2 * rank, -kMaxExtent, 0));
  TENON_ASSIGN(Shape padded, ResolveDilateAndPad(op, base_dilation, padding));
  return InferWindowShape(op, std::move(padded), window, strides, dilation);
}

// Input 0, dilated and padded with the initial value.
Result<TensorView> PadInput(KernelContext& op) {
  const TensorView& input = op.input(0);
  MutableTensorView padded = {input.type, op.resolved("padded_shape")};
  const bool has_padding = std::ranges::any_of(op.resolved("padding"), [](int64_t margin) { return margin != 0; });
  if (!has_padding && std::ranges::equal(padded.shape, input.shape)) return input;
  if (padded.count() < 0 || padded.count() > kMaxExtent) {
    return MakeError(ErrorCode::kLimitExceeded, "the padded input would have shape {}, which is too large",
                     ToString(padded.shape));
  }
  TENON_ASSIGN(const std::span<std::byte> memory, op.Scratch<std::byte>(static_cast<int64_t>(padded.bytes())));
  padded.data = memory.data();
  DilateAndPad(op, op.input(1), padded);
  return TensorView(padded);
}

Status EvaluateReduceWindow(KernelContext& op) {
  const MutableTensorView& output = op.output();
  TENON_ASSIGN(const TensorView input, PadInput(op));
  TENON_ASSIGN(const Combiner combiner, GetCombiner(op.node()));
  const Extents from = DenseStrides(input.shape);
  const Extents to = DenseStrides(output.shape);
  Loops loops;
  Loops taps;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const int64_t window = op.resolved("window")[axis];
    if (output.shape[axis] > 1)
      loops.push_back({output.shape[axis], op.resolved("window_strides")[axis] * from[axis], to[axis]});
    if (window > 1) taps.push_back({window, op.resolved("window_dilation")[axis] * from[axis], 0});
  }
  // The longer loop goes innermost. The accumulation order for each output element is the same either way.
  const bool taps_go_last = loops.empty() || (!taps.empty() && taps.back().count > loops.back().count);
  loops.insert(taps_go_last ? loops.end() : loops.end() - 1, taps.begin(), taps.end());
  Fill(op.threads(), op.input(1), output);
  TENON_ASSIGN(const Accumulator accumulator,
               Accumulator::Create(op, combiner, input, output, ElementCount(op.resolved("window"))));
  accumulator.Run(0, 0, loops);
  accumulator.StoreResults();
  return {};
}

}  // namespace

void DefineReduceWindow(OpTable& table) {
  OpDef def = {.name = "STABLEHLO_REDUCE_WINDOW",
               .types = Combinable::kConverted,
               .inputs = {Data("input"), Data("initial_value")},
               .outputs = {Data("output")},
               .infer = InferStableHloReduceWindow,
               .evaluate = EvaluateReduceWindow};
  table.Add(def);
  def.name = "REDUCE_WINDOW";
  def.inputs.insert(def.inputs.end(), {Sizes("window_shape"), Sizes("window_strides"), Sizes("window_dilations")});
  def.infer = InferReduceWindow;
  table.Add(std::move(def));
}

}  // namespace tenon::ops
