#include "core/rewrite/permutation_chain.h"

#include <algorithm>

#include "core/ops/op_def.h"
#include "core/rewrite/rules.h"

namespace tenon {
namespace {

bool KeepsStoredValues(const Graph& graph, const Node& node) {
  const Tensor& input = graph.tensors[node.inputs[0]];
  const Tensor& output = graph.tensors[node.outputs[0]];
  return HaveSameQuantization(input, output) && (!input.quantization || input.quantization->per_tensor()) &&
         !std::ranges::contains(*input.shape, Dim(0));
}

}  // namespace

bool HaveSameQuantization(const Tensor& a, const Tensor& b) {
  if (!(kQuantized | kPackedQuantized).Contains(a) && !(kQuantized | kPackedQuantized).Contains(b)) return true;
  return a.quantization && b.quantization && *a.quantization == *b.quantization;
}

bool IsReshape(const Graph& graph, const Node& node) {
  return node.def->operand_conversion == OperandConversion::kView && KeepsStoredValues(graph, node) &&
         ElementCount(*graph.tensors[node.inputs[0]].shape) == ElementCount(*graph.tensors[node.outputs[0]].shape);
}

std::optional<IndexMap> GetPermutationMap(const Graph& graph, const Node& node) {
  if (IsReshape(graph, node)) return IndexMap{{ElementCount(*graph.tensors[node.inputs[0]].shape), 1}};
  if (node.op != "TRANSPOSE" || rules::GetPermutation(node).empty() || !KeepsStoredValues(graph, node))
    return std::nullopt;
  return MakeTransposeMap(*graph.tensors[node.inputs[0]].shape, rules::GetPermutation(node));
}

PermutationChain TracePermutations(const Graph& graph, TensorId result,
                                   const std::function<const Node*(TensorId)>& find_producer) {
  PermutationChain chain = {.source = result, .map = {{ElementCount(*graph.tensors[result].shape), 1}}};
  for (; chain.length < kMaxChainLength; ++chain.length) {
    const Node* node = find_producer(chain.source);
    const std::optional<IndexMap> step = node ? GetPermutationMap(graph, *node) : std::nullopt;
    const std::optional<IndexMap> composed = step ? Compose(chain.map, *step) : std::nullopt;
    if (!composed) break;
    chain.source = node->inputs[0];
    chain.map = *composed;
    chain.transpose_count += node->op == "TRANSPOSE" ? 1 : 0;
  }
  return chain;
}

}  // namespace tenon
