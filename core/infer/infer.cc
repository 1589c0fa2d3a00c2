#include "core/infer/infer.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/limit_name.h"
#include "core/infer/bind.h"
#include "core/infer/control_flow.h"
#include "core/infer/fold.h"
#include "core/ops/control/control.h"
#include "core/ops/op.h"

namespace tenon {
namespace {

class GraphInference {
 public:
  GraphInference(Inference& shared, Graph& graph) : shared_(shared), graph_(graph) {}

  Status Run() {
    // A loop's body is visited until its shapes converge, so nested loops multiply the work.
    constexpr size_t kVisitsPerNode = 4;
    shared_.nodes_visited += EstimateCopyCost(graph_);
    if (shared_.nodes_visited / kVisitsPerNode > shared_.limits.nodes) {
      return MakeError(ErrorCode::kLimitExceeded, "loops nest too deeply for shape inference. Raise {}.",
                       FormatLimitName("nodes"));
    }
    folding_budget_ = ComputeFoldingBudget(graph_);
    FoldedNodeRemover remover(graph_);
    for (Node& node : graph_.nodes) {
      TENON_TRY(GetControlKind(node) == Control::kNone ? InferOperator(node) : InferControl(shared_, graph_, node));
      remover.Visit(node);
    }
    remover.RemoveFoldedNodes();
    return {};
  }

 private:
  Status InferOperator(Node& node) {
    if (!GatherInputInfos(node)) return {};  // The rule is deferred to resize; the outputs are unranked until then.
    TENON_TRY(ApplyShapeRule(graph_, node, input_infos_, &shared_.symbols, result_));
    node.resolved = result_.resolved;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      std::optional<Shape>& shape = graph_.tensors[node.outputs[i]].shape = result_.outputs[i].shape;
      if (!shape) return {};
      for (Dim& dim : *shape) dim = AbbreviateDim(dim, node).Bounded(kAnyExtent);
    }
    TENON_ASSIGN(const bool folded, FoldConstant(graph_, node, folding_budget_));
    return folded ? Status() : TrackOutputs(node);
  }

  bool GatherInputInfos(const Node& node) {
    input_infos_.assign(node.inputs.size(), {});
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoTensor) continue;
      const Tensor& tensor = graph_.tensors[node.inputs[i]];
      if (!tensor.shape) return false;
      input_infos_[i].shape = *tensor.shape;
      if (IsTrackable(tensor)) input_infos_[i].tracked = &GetTrackedValues(node.inputs[i], node);
      if (tensor.is_constant()) input_infos_[i].data = GetConstantView(tensor);
    }
    return true;
  }

  // Each unknown element gets a fresh symbol, so that the known elements of the tensor stay tracked.
  const Shape& GetTrackedValues(TensorId id, const Node& reader) {
    const auto [entry, is_new] = tracked_.try_emplace(id);
    const Tensor& tensor = graph_.tensors[id];
    for (int64_t i = 0; is_new && i < ElementCount(*tensor.shape).value(); ++i) {
      entry->second.push_back(tensor.is_constant()
                                  ? std::max(GetIntegerAt(GetConstantView(tensor), i), Dim::kUndefined + 1)
                                  : shared_.symbols.CreateFresh("a value read by " + Describe(reader), Interval{}));
    }
    return entry->second;
  }

  Status TrackOutputs(const Node& node) {
    TrackDataMovement(graph_, node, input_infos_, result_);
    bool all_constant = !node.outputs.empty();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      std::optional<Shape>& values = result_.outputs[i].tracked;
      const Tensor& tensor = graph_.tensors[node.outputs[i]];
      if (!values || !IsTrackable(tensor) || !FitsType(*values, tensor.type)) {
        all_constant = false;
        continue;
      }
      for (Dim& value : *values) value = AbbreviateDim(value, node);
      all_constant &= IsConstant(*values);
      tracked_[node.outputs[i]] = *std::move(values);
    }
    // A node with symbolic input sizes is not removed, because its shape rule has checks to run. Shape-only operands,
    // as of SHAPE, need no check.
    const auto is_shape_final = [&](size_t i) {
      return IsConstant(input_infos_[i].shape) || GetInputOperand(node, i).role == Operand::Role::kShapeOnly;
    };
    for (size_t i = 0; i < node.inputs.size(); ++i) all_constant &= is_shape_final(i);
    for (size_t i = 0; all_constant && i < node.outputs.size(); ++i) {
      TENON_TRY(MakeConstant(graph_.tensors[node.outputs[i]], ToExtents(tracked_[node.outputs[i]])));
    }
    return {};
  }

  Dim AbbreviateDim(const Dim& dim, const Node& node) {
    return dim.is_constant() ? dim : shared_.symbols.Abbreviate(dim, shared_.limits.expression_size, Describe(node));
  }

  Inference& shared_;
  Graph& graph_;
  std::unordered_map<TensorId, Shape> tracked_;
  int64_t folding_budget_ = 0;
  std::vector<InputInfo> input_infos_;
  RuleResult result_;
};

}  // namespace

Status Inference::Infer(Graph& graph) { return GraphInference(*this, graph).Run(); }

Result<Graph> InferShapes(Graph graph, Symbols& symbols, const Limits& limits) {
  const bool may_have_variables =
      std::ranges::any_of(graph.nodes, [](const Node& node) { return GetControlKind(node) != Control::kNone; });
  if (may_have_variables) {
    Graph attempt = graph;
    Inference speculative = {symbols, limits};
    const Status inferred = speculative.Infer(attempt);
    if (inferred.ok() && !speculative.variable_assumption_failed) return attempt;
    if (!inferred.ok() && speculative.variable_shapes.empty()) return inferred.error();  // Nothing was assumed.
  }
  TENON_TRY(Inference{.symbols = symbols, .limits = limits, .assume_stored_variable_shapes = false}.Infer(graph));
  return graph;
}

}  // namespace tenon
