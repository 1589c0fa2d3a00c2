// Chains of reshapes and transposes, as index maps.
#pragma once

#include <functional>

#include "core/graph/graph.h"
#include "core/rewrite/index_map.h"

namespace tenon {

inline constexpr int kMaxChainLength = 32;  // Bounds each trace, so that a pass is linear in the graph's size.

bool HaveSameQuantization(const Tensor& a, const Tensor& b);

// The following take a builtin node whose shapes are known.
// True for RESHAPE and its variants, if it provably keeps the element count and the quantization.
bool IsReshape(const Graph& graph, const Node& node);
// Maps the output's indices to offsets in input 0, if `node` is a reshape or a transpose.
std::optional<IndexMap> GetPermutationMap(const Graph& graph, const Node& node);

struct PermutationChain {
  TensorId source = kNoTensor;
  IndexMap map;  // From the indices of the chain's result to offsets in `source`.
  int length = 0;
  int transpose_count = 0;
};

// Follows reshapes and transposes back from `result`. The chain ends where `find_producer` returns null.
PermutationChain TracePermutations(const Graph& graph, TensorId result,
                                   const std::function<const Node*(TensorId)>& find_producer);

}  // namespace tenon
