#include "core/rewrite/list_updates.h"

#include <algorithm>

#include "core/infer/fold.h"
#include "core/ops/control/control.h"
#include "core/ops/op_table.h"
#include "core/rewrite/dead_nodes.h"
#include "core/rewrite/rules.h"

namespace tenon {
namespace {

bool IsBuiltinOp(const Node& node, std::string_view op) { return node.op == op && IsBuiltin(node); }

class ListUpdateMatcher {
 public:
  explicit ListUpdateMatcher(const Graph& graph) : graph_(graph), uses_(graph) {}

  std::optional<Node> MatchSetItem(const Node& concatenation) const {
    if (!IsBuiltinOp(concatenation, "CONCATENATION") || concatenation.inputs.size() != 3 ||
        concatenation.attributes.Int("axis") != 0)
      return {};
    const Node* head = FindProducer(concatenation.inputs[0], "SLICE");
    const Node* tail = FindProducer(concatenation.inputs[2], "SLICE");
    if (!head || !tail || head->inputs[0] != tail->inputs[0] || graph_.tensors[head->inputs[0]].quantization) return {};
    if (!MayBeOneItem(concatenation.inputs[1])) return {};
    const TensorId index = FindLeadingScalar(head->inputs[2], -1);
    const bool is_update = index != kNoTensor && IsSuccessor(FindLeadingScalar(tail->inputs[1], 0), index) &&
                           AreAllEqualTo(head->inputs[1], 0) && AreAllEqualTo(tail->inputs[2], -1) &&
                           !rules::HasActivation(concatenation);
    if (!is_update) return {};
    Node update = {.op = "tenon.set_item",
                   .inputs = {head->inputs[0], concatenation.inputs[1], index},
                   .outputs = concatenation.outputs};
    update.def = OpTable::Builtins().Find(update.op);
    for (const Node* part : {head, tail, &concatenation}) update.sources.append_range(part->sources);
    return update;
  }

 private:
  const Node* FindProducer(TensorId id, std::string_view op) const {
    const NodeId producer = uses_.producer(id);
    return producer != kNoNode && IsBuiltinOp(graph_.nodes[producer], op) ? &graph_.nodes[producer] : nullptr;
  }

  bool AreAllEqualTo(TensorId id, int64_t value) const {
    const Tensor& tensor = graph_.tensors[id];
    if (!tensor.is_constant() || !kIntegers.Contains(tensor)) return false;
    const TensorView values = GetConstantView(tensor);
    for (int64_t i = 0; i < values.count(); ++i) {
      if (GetIntegerAt(values, i) != value) return false;
    }
    return true;
  }

  // The same pattern can insert any number of rows. Shapes are not inferred yet, so this uses the stored shape.
  bool MayBeOneItem(TensorId id) const {
    const Tensor& item = graph_.tensors[id];
    const auto& stored = item.stored_signature.empty() ? item.stored_shape : item.stored_signature;
    return stored.empty() || stored[0] == 1;
  }

  // The x of a vector that is assembled as [x, rest, rest...].
  TensorId FindLeadingScalar(TensorId vector, int64_t rest) const {
    const Node* assembly = FindProducer(vector, "CONCATENATION");
    if (!assembly) assembly = FindProducer(vector, "PACK");
    if (assembly && !std::all_of(assembly->inputs.begin() + 1, assembly->inputs.end(),
                                 [&](TensorId id) { return AreAllEqualTo(id, rest); })) {
      return kNoTensor;
    }
    const TensorId first = assembly ? assembly->inputs[0] : vector;
    if (assembly && assembly->op == "PACK") return first;
    const Node* reshape = FindProducer(first, "RESHAPE");
    return reshape && reshape->inputs.size() == 2 && reshape->inputs[1] != kNoTensor &&
                   AreAllEqualTo(reshape->inputs[1], 1)
               ? reshape->inputs[0]
               : kNoTensor;
  }

  bool IsSuccessor(TensorId next, TensorId index) const {
    const Node* sum = next == kNoTensor ? nullptr : FindProducer(next, "ADD");
    return sum && sum->inputs[0] == index && AreAllEqualTo(sum->inputs[1], 1) && !rules::HasActivation(*sum);
  }

  const Graph& graph_;
  const Uses uses_;
};

}  // namespace

void RecognizeListUpdates(Graph& graph) {
  const ListUpdateMatcher matcher(graph);
  bool found = false;
  for (Node& node : graph.nodes) {
    if (std::optional<Node> update = matcher.MatchSetItem(node)) {
      node = *std::move(update);
      found = true;
    }
    TransformBodies(node, RecognizeListUpdates);
  }
  if (found) RemoveDeadNodes(graph);
}

}  // namespace tenon
