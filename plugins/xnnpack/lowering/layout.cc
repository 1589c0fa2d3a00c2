#include "lowering/layout.h"

#include "highway/steps/resample.h"
#include "steps/copy.h"
#include "steps/pad.h"

namespace tenon::xnnpack {
namespace {

template <class StepType, class Plan>
void AddUnary(Builder& builder, Node node, Plan plan) {
  builder.Add({.inputs = {node.input(0).id()},
               .outputs = {node.output().id()},
               .instantiate = MakeStepFactory<StepType>(plan)});
}

void AddCopy(Builder& builder, Node node, std::vector<int32_t> inputs, decltype(CopyPlan::describe) describe) {
  builder.Add({.inputs = std::move(inputs),
               .outputs = {node.outputs().begin(), node.outputs().end()},
               .instantiate = MakeStepFactory<CopyStep>(CopyPlan{builder.GetNodeIndex(node), describe}),
               .update_kind = plugin::GetUpdateKind(node)});
}

std::vector<int64_t> ToVector(std::span<const int64_t> values) { return {values.begin(), values.end()}; }

void DefineTranspose(Subgraph& subgraph, Node node) {
  const Dims order(node.Resolved("permutation"));
  const ValueId input = subgraph.DefineInput(0);
  CheckXnnStatus(
      xnn_define_static_transpose(subgraph.get(), order.rank, order.data(), input, subgraph.DefineOutput(), 0),
      "define a transpose");
}

}  // namespace

UnsupportedReason CheckConcatenationSupport(Node node) {
  if (UnsupportedReason reason = CheckNoActivation(node)) return reason;
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    if (UnsupportedReason reason = CheckSameEncoding(node.input(index), node.output())) return reason;
  }
  return {};
}

UnsupportedReason CheckSplitSupport(Node node) {
  const auto axis = node.Resolved("axis");
  if (axis.empty() || !AreAllKnown(axis)) return "the axis operand is not known at load; expected a constant";
  for (size_t index = 0; index < node.outputs().size(); ++index) {
    if (UnsupportedReason reason = CheckSameEncoding(GetSplitInput(node), node.output(index))) return reason;
  }
  return {};
}

UnsupportedReason CheckUpdateSliceSupport(Node node) {
  if (const Tensor start = node.input(2); start.type() != TENON_INT32 && start.type() != TENON_INT64)
    return DescribeTensor(start) + " holds the start indices; expected int32 or int64";
  return CheckSameEncoding(node.input(1), node.output());
}

UnsupportedReason CheckFillValue(Node node) {
  if (!node.input(2)) return {};
  if (UnsupportedReason reason = CheckConstant(node.input(2))) return "fill value " + *reason;
  return CheckSameEncoding(node.input(2), node.output());
}

UnsupportedReason CheckSamplingMode(Node node) {
  if (node.input(0).rank() != 4) return "the input has rank " + std::to_string(node.input(0).rank()) + "; expected 4";
  if (node.op() != "RESIZE_BILINEAR" || !node.Int("align_corners") || !node.Int("half_pixel_centers")) return {};
  return "align_corners and half_pixel_centers are both set; expected at most one";
}

void LowerReshape(Builder& builder, Node node) {
  builder.Add({.inputs = {node.input(0).id()}, .outputs = {node.output().id()}});
}

void LowerSlice(Builder& builder, Node node) { AddCopy(builder, node, {node.input(0).id()}, DescribeSlice); }

void LowerConcatenation(Builder& builder, Node node) {
  AddCopy(builder, node, {node.inputs().begin(), node.inputs().end()}, DescribeConcatenation);
}

void LowerUpdateSlice(Builder& builder, Node node) {
  builder.Add({.inputs = {node.inputs().begin(), node.inputs().end()},
               .outputs = {node.output().id()},
               .instantiate = MakeStepFactory<UpdateSliceStep>(builder.GetNodeIndex(node)),
               .update_kind = plugin::GetUpdateKind(node)});
}

void LowerSplit(Builder& builder, Node node) { AddCopy(builder, node, {GetSplitInput(node).id()}, DescribeSplit); }

void LowerTranspose(Builder& builder, Node node) {
  if (node.output().rank() < 2) return LowerReshape(builder, node);
  const auto get_permutation = [](Node sized) { return ToVector(sized.Resolved("permutation")); };
  builder.AddXnnOperation(node, {.define = DefineTranspose, .get_static_parameters = get_permutation}, {0});
}

void LowerPad(Builder& builder, Node node) {
  if (node.output().rank() == 0) return LowerReshape(builder, node);
  AddUnary<PadStep>(builder, node, builder.GetNodeIndex(node));
}

void LowerBlockShuffle(Builder& builder, Node node) {
  AddCopy(builder, node, {node.input(0).id()}, DescribeBlockShuffle);
}

void LowerBilinear(Builder& builder, Node node) {
  AddUnary<ResampleStep>(builder, node, ResamplePlan{builder.GetNodeIndex(node), builder.kernels()});
}

void LowerNearest(Builder& builder, Node node) {
  AddUnary<ResampleStep>(builder, node, ResamplePlan{builder.GetNodeIndex(node), nullptr});
}

}  // namespace tenon::xnnpack
