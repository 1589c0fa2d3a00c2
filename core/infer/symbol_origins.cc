#include "core/infer/symbol_origins.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/ops/op_def.h"

namespace tenon {
namespace {

using InputIndices = std::vector<size_t>;  // Sorted and distinct.

// Keeps the first few, which bounds both the time and the message.
void MergeInputIndices(const InputIndices& added, InputIndices& merged) {
  constexpr size_t kMaxNamedInputs = 4;
  for (const size_t index : added) {
    if (!std::ranges::contains(merged, index)) merged.insert(std::ranges::upper_bound(merged, index), index);
  }
  merged.resize(std::min(merged.size(), kMaxNamedInputs));
}

// Those that nodes have introduced, as opposed to the inputs' own.
std::set<std::string> CollectFreshSymbols(const Graph& graph, std::span<const TensorId> tensors) {
  std::set<std::string> names;
  for (const TensorId id : tensors) {
    if (id == kNoTensor || !graph.tensors[id].shape) continue;
    for (const Dim& dim : *graph.tensors[id].shape) {
      for (const std::string& name : dim.GetSymbolNames()) {
        if (name.starts_with('?')) names.insert(name);
      }
    }
  }
  return names;
}

std::string ExtendOrigin(std::string origin, const Node& node, std::span<const Port> inputs,
                         const InputIndices& indices) {
  if (!origin.contains(Describe(node))) origin += " for " + Describe(node);
  std::vector<std::string> names;
  for (const size_t index : indices) names.push_back(QuoteName(inputs[index].name));
  return fmt::format("{}, which depends on the values of input{} {}", origin, names.size() > 1 ? "s" : "", Join(names));
}

}  // namespace

void AddInputsToSymbolOrigins(const Graph& graph, std::span<const Port> inputs, Symbols& symbols) {
  if (!symbols.origins().contains("?1")) return;
  std::vector<InputIndices> value_sources(graph.tensors.size());
  for (size_t index = 0; index < graph.inputs.size(); ++index) value_sources[graph.inputs[index]] = {index};
  std::set<std::string> explained;
  for (const Node& node : graph.nodes) {
    InputIndices sources;
    InputIndices shape_sources;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Operand& operand = GetInputOperand(node, i);
      if (node.inputs[i] == kNoTensor || operand.role == Operand::Role::kShapeOnly) continue;
      MergeInputIndices(value_sources[node.inputs[i]], sources);
      if (operand.decides_shape || !node.bodies.empty())
        MergeInputIndices(value_sources[node.inputs[i]], shape_sources);
    }
    for (const TensorId output : node.outputs) value_sources[output] = sources;
    if (shape_sources.empty()) continue;
    const std::set<std::string> inherited = CollectFreshSymbols(graph, node.inputs);
    for (const std::string& name : CollectFreshSymbols(graph, node.outputs)) {
      if (inherited.contains(name) || !explained.insert(name).second) continue;
      symbols.SetOrigin(name, ExtendOrigin(symbols.origins().at(name), node, inputs, shape_sources));
    }
  }
}

}  // namespace tenon
