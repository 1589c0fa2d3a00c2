#include "core/ops/control/control.h"

#include <algorithm>
#include <functional>

#include "core/ops/op.h"

namespace tenon {

void TransformBodies(Node& node, const std::function<void(Graph&)>& transform) {
  if (GetControlKind(node) == Control::kNone) return;
  for (std::shared_ptr<const Graph>& body : node.bodies) {
    Graph copy = *body;
    transform(copy);
    body = std::make_shared<const Graph>(std::move(copy));
  }
}

Control GetControlKind(const Node& node) {
  if (node.def->effects != Effects::kControl) return Control::kNone;
  const std::string_view op = node.op;
  if (op == "WHILE") return Control::kWhile;
  if (op == "READ_VARIABLE") return Control::kReadVariable;
  if (op == "ASSIGN_VARIABLE") return Control::kAssignVariable;
  if (op == "CALL_ONCE") return Control::kCallOnce;
  if (op == kSampleLoopOperator) return Control::kSampleLoop;
  return op == "IDENTITY" ? Control::kIdentity : Control::kBranch;
}

int64_t GetShapeSource(const Node& node, size_t output) { return node.resolved[0].values[output]; }

void SetShapeSources(Node& node, const Extents& sources) { node.resolved = {{"shape_source", sources}}; }

bool HasRunTimeShape(const Graph& graph, const Node& node, size_t output) {
  const Control control = GetControlKind(node);
  const Tensor& tensor = graph.tensors[node.outputs[output]];
  // Axis 0 of a sample loop's output is that of its first input.
  if (control == Control::kSampleLoop && tensor.shape) {
    return !std::all_of(tensor.shape->begin() + 1, tensor.shape->end(), std::mem_fn(&Dim::is_constant));
  }
  return control != Control::kNone && GetShapeSource(node, output) < 0 && !tensor.has_constant_shape();
}

namespace ops {

void DefineControl(OpTable& table) {
  constexpr TypeSet kCarriedTypes = kAnyType | kResource | kPackedIntegers | kPackedQuantized;
  const Operand value = Typed("value", kCarriedTypes);
  const Operand values = value.Repeated().Optional();
  const Operand handle = Typed("handle", kResource);
  const auto add = [&](const char* name, std::vector<Operand> inputs, std::vector<Operand> outputs) {
    table.Add({name, kAnyType, std::move(inputs), std::move(outputs), OperandConversion::kNone, Effects::kControl});
  };
  add("IF", {Typed("condition", kBool), values}, {values});
  add("STABLEHLO_CASE", {Typed("index", kI32), values}, {values});
  add("WHILE", {values}, {values});
  add(kSampleLoopOperator, {values}, {values});
  add("CALL_ONCE", {}, {});
  add("READ_VARIABLE", {handle, value.Optional()}, {value});
  add("ASSIGN_VARIABLE", {handle, value}, {});
  add("IDENTITY", {value}, {value});
  // Binding replaces these two: the first by a constant, the second by its decomposition.
  add("VAR_HANDLE", {}, {handle});
  add("STABLEHLO_COMPOSITE", {values}, {values});
}

}  // namespace ops
}  // namespace tenon
