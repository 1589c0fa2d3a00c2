#include "core/rewrite/rules.h"

#include <algorithm>

#include "core/ops/support/activation.h"

namespace tenon::rules {

ExtentsView GetResolvedAttribute(const Node& node, std::string_view name) {
  const auto entry = std::ranges::find_if(node.resolved, [&](const Resolved& each) { return each.name == name; });
  return entry == node.resolved.end() ? ExtentsView() : entry->values;
}

ExtentsView GetPermutation(const Node& transpose) {
  const ExtentsView permutation = GetResolvedAttribute(transpose, "permutation");
  return std::ranges::contains(permutation, kUnknown) ? ExtentsView() : permutation;
}

bool HasActivation(const Node& node) { return GetActivation(node.attributes) != Activation::kNone; }

Node CopyWithOperands(const Node& node, TensorId input, TensorId output) {
  Node copy = node;
  copy.inputs[0] = input;
  copy.outputs = {output};
  return copy;
}

}  // namespace tenon::rules
