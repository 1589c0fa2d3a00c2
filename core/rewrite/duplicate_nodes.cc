#include "core/rewrite/duplicate_nodes.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <numeric>
#include <unordered_map>

#include "core/ops/op_def.h"
#include "core/rewrite/graph_rewriter.h"

namespace tenon {
namespace {

class DuplicateFinder {
 public:
  explicit DuplicateFinder(const Graph& graph) : graph_(graph) {}

  // Returns an earlier node that equals `node`. Otherwise records `node` and returns null.
  Node* FindOrInsert(Node& node) {
    size_t hash = std::hash<std::string>()(node.op);
    for (const TensorId input : node.inputs) boost::hash_combine(hash, HashOperand(input));
    // Nodes that differ only in attributes collide. The limit keeps the pass linear.
    constexpr size_t kMaxCandidateCount = 8;
    auto& candidates = nodes_[hash];
    for (Node* candidate : candidates) {
      if (AreEqual(*candidate, node)) return candidate;
    }
    if (candidates.size() < kMaxCandidateCount) candidates.push_back(&node);
    return nullptr;
  }

 private:
  bool IsSmallConstant(TensorId id) const {
    constexpr size_t kMaxBytes = 64;
    return id != kNoTensor && graph_.tensors[id].is_constant() && graph_.tensors[id].data.size() <= kMaxBytes;
  }

  std::string_view GetBytes(TensorId id) const {
    return {reinterpret_cast<const char*>(graph_.tensors[id].data.data()), graph_.tensors[id].data.size()};
  }

  size_t HashOperand(TensorId id) const {
    return IsSmallConstant(id) ? std::hash<std::string_view>()(GetBytes(id)) : static_cast<size_t>(id);
  }

  bool HaveSameFormat(TensorId a, TensorId b) const {
    const Tensor& left = graph_.tensors[a];
    const Tensor& right = graph_.tensors[b];
    const bool are_scales_equal = left.quantization && right.quantization ? *left.quantization == *right.quantization
                                                                          : left.quantization == right.quantization;
    return left.type == right.type && left.shape == right.shape && are_scales_equal;
  }

  bool AreEqual(const Node& a, const Node& b) const {
    const auto are_operands_equal = [&](TensorId left, TensorId right) {
      return left == right || (IsSmallConstant(left) && IsSmallConstant(right) && GetBytes(left) == GetBytes(right) &&
                               HaveSameFormat(left, right));
    };
    return a.def == b.def && a.op == b.op && a.attributes == b.attributes &&
           std::ranges::equal(a.inputs, b.inputs, are_operands_equal) && HaveSameFormat(a.outputs[0], b.outputs[0]);
  }

  const Graph& graph_;
  std::unordered_map<size_t, boost::container::small_vector<Node*, 1>> nodes_;
};

bool IsMergeable(const Graph& graph, const Node& node) {
  return node.outputs.size() == 1 && node.composite < 0 && node.def->effects == Effects::kNone && node.bodies.empty() &&
         node.intermediates.empty() && IsRankedBuiltin(graph, node);
}

}  // namespace

void MergeDuplicateNodes(Graph& graph) {
  std::vector<TensorId> replacements(graph.tensors.size());
  std::iota(replacements.begin(), replacements.end(), 0);
  const auto replace = [&](std::vector<TensorId>& tensors) {
    for (TensorId& id : tensors) id = id == kNoTensor ? id : replacements[id];
  };
  std::vector<bool> is_output(graph.tensors.size());
  for (const TensorId id : graph.outputs) is_output[id] = true;
  DuplicateFinder finder(graph);
  for (Node& node : graph.nodes) {
    replace(node.inputs);
    if (!IsMergeable(graph, node) || is_output[node.outputs[0]]) continue;
    Node* earlier = finder.FindOrInsert(node);
    if (!earlier) continue;
    replacements[node.outputs[0]] = earlier->outputs[0];
    constexpr size_t kMaxSourceCount = 256;  // Keeps the pass linear.
    for (const int32_t source : node.sources) {
      if (earlier->sources.size() < kMaxSourceCount && !std::ranges::contains(earlier->sources, source))
        earlier->sources.push_back(source);
    }
  }
  for (Composite& composite : graph.composites) replace(composite.inputs);
  std::erase_if(graph.nodes, [&](const Node& node) {
    return node.outputs.size() == 1 && replacements[node.outputs[0]] != node.outputs[0];
  });
}

}  // namespace tenon
