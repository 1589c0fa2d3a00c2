// The peephole rewriter. It visits nodes in order; the current node is the root, which a rule may replace.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "core/graph/graph.h"
#include "core/rewrite/node_builder.h"

namespace tenon {

// False for an app's custom operator that has a builtin's name, which no rewrite may treat as that builtin.
bool IsBuiltin(const Node& node);
// True for a builtin whose operands all have known ranks.
bool IsRankedBuiltin(const Graph& graph, const Node& node);

// The nodes that replace the root. Each has one output; the last node writes the root's output.
struct Patch {
  std::vector<Node> nodes;
  std::vector<const Node*> absorbed;  // Earlier nodes whose work it does, besides the root's.
};

class GraphRewriter {
 public:
  // Returns whether the rule changed the graph.
  using Rule = bool (*)(GraphRewriter& rewriter, const Node& root);

  // Tries the rules on each node until none applies. Leaves dead nodes for RemoveDeadNodes.
  static void ApplyRules(Graph& graph, std::span<const Rule> rules);
  // Visits the nodes from last to first, so that the largest pattern matches first. These rules also see the nodes of a
  // file's `odml.*` composites, which lose their label if a rule replaces any part of them.
  static void ApplyFusionRules(Graph& graph, std::span<const Rule> rules);

  const Graph& graph() const { return graph_; }
  int use_count(TensorId id) const { return use_counts_[id]; }
  const Tensor& tensor(TensorId id) const { return graph_.tensors[id]; }
  const Shape& shape(TensorId id) const { return *graph_.tensors[id].shape; }
  // The node that writes the tensor, if it is a builtin whose shapes are known. It may have several outputs.
  const Node* FindProducer(TensorId id) const;
  // Also requires one of those operators, and a single output.
  const Node* FindProducer(TensorId id, std::initializer_list<std::string_view> ops) const;
  // Like FindProducer, but only if the tensor has one use, so that replacing its consumer makes the producer dead.
  const Node* FindSingleUseProducer(TensorId id, std::initializer_list<std::string_view> ops) const;
  const Node* FindFusedProducer(TensorId id, std::string_view name) const;
  // True if replacing the root makes all of `members` dead, because only they and the root read their outputs.
  bool IsClosed(std::vector<const Node*> members) const;
  // Returns `id` and the earlier tensors that alias its bytes under other shapes.
  std::vector<TensorId> GetViews(TensorId id) const;

  // Its shape is inferred when a patch writes it.
  TensorId AddTensorLike(TensorId id);
  TensorId AddConstant(DataType type, ExtentsView shape, SharedBytes data);
  // Infers the patch's shapes. Returns whether the patch is valid and produces the root's shape. Leaves the graph's
  // nodes unchanged.
  bool Check(Patch& patch);
  // For a patch that has been checked. Always true.
  bool Commit(Patch patch);
  bool Apply(Patch patch) { return Check(patch) && Commit(std::move(patch)); }
  // Replaces each use of the root's output by `source`. Returns false if their type, shape or quantization differs, or
  // if the root writes a graph output.
  bool ReplaceRootUses(TensorId source);

  NodeBuilder MakeBuilder() { return {graph_, processed_nodes_.back().outputs[0]}; }
  // Replaces the root by the builder's nodes, and reshapes `result` to the root's shape. The new nodes inherit the
  // sources of all nodes that become dead. Returns false if the builder has failed.
  bool Replace(NodeBuilder& builder, TensorId result);

 private:
  explicit GraphRewriter(Graph& graph);
  bool IsVisible(const Node& node) const;
  void GrowTables();
  void AppendNode(Node node);
  void AddUses(const std::vector<TensorId>& tensors);
  void RemoveUse(TensorId id, std::vector<const Node*>* dead_nodes);
  void DropRoot();
  void UnlabelBrokenComposites();

  Graph& graph_;
  std::vector<Node> processed_nodes_;  // The root is the last.
  std::vector<bool> is_visible_;       // By node: whether rules may match it.
  bool is_fusing_ = false;
  std::vector<bool> is_composite_broken_;
  // By tensor.
  std::vector<NodeId> producers_;
  std::vector<int> use_counts_;
  std::vector<TensorId> replacements_;
  std::vector<TensorId> view_sources_;  // The tensor that it is a view of, through any number of others.
  std::vector<std::vector<TensorId>> views_;
};

}  // namespace tenon
