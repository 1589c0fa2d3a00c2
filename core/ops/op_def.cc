#include "core/ops/op_def.h"

#include <algorithm>
#include <span>

#include "core/base/text.h"

namespace tenon {
namespace {

using Role = Operand::Role;

// Returns the declaration of the operand at `index` in a node's list of `count` operands.
const Operand& FindDeclaredOperand(const std::vector<Operand>& declared, size_t index, size_t count) {
  const auto repeated = static_cast<size_t>(std::ranges::find(declared, true, &Operand::repeated) - declared.begin());
  if (index <= repeated) return declared[index];
  const size_t repeats = std::max(count, declared.size()) - declared.size();
  return declared[std::max(repeated, index - std::min(index, repeats))];
}

Status CheckCount(const char* direction, const std::vector<Operand>& declared, size_t count) {
  const auto last_required = std::find_if(declared.rbegin(), declared.rend(), [](auto& o) { return !o.optional; });
  const auto min_count = static_cast<size_t>(declared.rend() - last_required);
  if (count < min_count)
    return MakeInvalidModelError("expected at least {} {}s, but found {}", min_count, direction, count);
  if (count > declared.size() && std::ranges::none_of(declared, &Operand::repeated)) {
    return MakeInvalidModelError("expected at most {} {}s, but found {}", declared.size(), direction, count);
  }
  return {};
}

class TypeChecker {
 public:
  TypeChecker(const Graph& graph, const OpDef& def) : graph_(graph), def_(def) {}

  Status Check(const char* direction, const std::vector<Operand>& declared, std::span<const TensorId> tensor_ids) {
    TENON_TRY(CheckCount(direction, declared, tensor_ids.size()));
    for (size_t i = 0; i < tensor_ids.size(); ++i) {
      const Operand& operand = FindDeclaredOperand(declared, i, tensor_ids.size());
      if (tensor_ids[i] == kNoTensor && operand.optional) continue;
      if (tensor_ids[i] == kNoTensor)
        return MakeInvalidModelError("{} {} ({}) is required, but is omitted", direction, i, operand.name);
      const Tensor& tensor = graph_.tensors[tensor_ids[i]];
      if (const Status typed = CheckType(operand, tensor); !typed.ok()) {
        return MakeError(typed.error().code, "{} {} ({}, {}) is {}, {}", direction, i, operand.name,
                         QuoteName(tensor.name), TypeSet::FromTensor(tensor).ToString(), typed.error().message);
      }
    }
    return {};
  }

 private:
  Status CheckType(const Operand& operand, const Tensor& tensor) {
    if (operand.role == Role::kShapeOnly) return {};
    const TypeSet accepted = operand.role == Role::kData ? def_.types : operand.types;
    if (!accepted.Contains(tensor)) return MakeUnsupportedError("but must be one of: {}", accepted.ToString());
    if (operand.role != Role::kData) return {};
    if (!first_data_) first_data_ = &tensor;
    // Converters drop the scales of some tensors that are only moved, which is harmless; arithmetic needs them all.
    const bool agrees = ComputesInFloat(def_.operand_conversion) ? TypeSet::FromTensor(*first_data_).Contains(tensor)
                                                                 : first_data_->type == tensor.type;
    if (agrees) return {};
    return MakeInvalidModelError("but must be {}, to match {}", TypeSet::FromTensor(*first_data_).ToString(),
                                 QuoteName(first_data_->name));
  }

  const Graph& graph_;
  const OpDef& def_;
  const Tensor* first_data_ = nullptr;
};

}  // namespace

Operand Operand::Optional() const { return {name, role, types, true, repeated, decides_shape}; }
Operand Operand::Repeated() const { return {name, role, types, optional, true, decides_shape}; }
Operand Operand::DecidesShape() const { return {name, role, types, optional, repeated, true}; }

Operand Data(const char* name) { return {name, Role::kData, {}}; }
Operand Real(const char* name) { return {name, Role::kFloat, kRealTypes | kPackedQuantized}; }
Operand Bias() { return Operand{"bias", Role::kBias, kRealTypes | kI32 | kI64}.Optional(); }
Operand State(const char* name) { return {name, Role::kState, kRealTypes}; }
Operand Typed(const char* name, TypeSet types) { return {name, Role::kTyped, types}; }
// Quantizers leave scales on narrow indices, which are read as stored.
Operand Indices(const char* name) { return Typed(name, kIntegers | kQuantized); }
Operand Sizes(const char* name) { return Indices(name).DecidesShape(); }
Operand ShapeOnly(const char* name) { return {name, Role::kShapeOnly, kAnyType}; }

const Operand& GetInputOperand(const Node& node, size_t index) {
  return FindDeclaredOperand(node.def->inputs, index, node.inputs.size());
}

const Operand& GetOutputOperand(const Node& node, size_t index) {
  const Extents states = GetStateInputs(node);
  const size_t declared = node.outputs.size() - states.size();
  return index < declared ? FindDeclaredOperand(node.def->outputs, index, declared)
                          : GetInputOperand(node, states[index - declared]);
}

Extents GetStateInputs(const Node& node) {
  Extents states;
  for (size_t i = 0; i < std::min(node.inputs.size(), node.def->inputs.size()); ++i) {
    const bool is_state = node.def->inputs[i].role == Role::kState && node.inputs[i] != kNoTensor;
    if (is_state) states.push_back(static_cast<int64_t>(i));
  }
  return states;
}

Status CheckOperands(const Graph& graph, const Node& node) {
  TypeChecker checker(graph, *node.def);
  TENON_TRY(checker.Check("input", node.def->inputs, node.inputs));
  const size_t declared_outputs = node.outputs.size() - GetStateInputs(node).size();
  return checker.Check("output", node.def->outputs, std::span(node.outputs).first(declared_outputs));
}

}  // namespace tenon
