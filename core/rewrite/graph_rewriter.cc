#include "core/rewrite/graph_rewriter.h"

#include <algorithm>
#include <set>

#include "core/infer/fold.h"
#include "core/ops/op.h"
#include "core/rewrite/permutation_chain.h"

namespace tenon {

bool IsBuiltin(const Node& node) { return node.def == OpTable::Builtins().Find(node.op); }

bool IsRankedBuiltin(const Graph& graph, const Node& node) {
  const auto has_shape = [&](TensorId id) { return id == kNoTensor || graph.tensors[id].shape; };
  return !node.outputs.empty() && IsBuiltin(node) && std::ranges::all_of(node.inputs, has_shape) &&
         std::ranges::all_of(node.outputs, has_shape);
}

void GraphRewriter::ApplyRules(Graph& graph, std::span<const Rule> rules) {
  GraphRewriter rewriter(graph);
  const auto replace = [&](std::vector<TensorId>& tensors) {
    for (TensorId& id : tensors) id = id == kNoTensor ? id : rewriter.replacements_[id];
  };
  for (Node& node : std::exchange(graph.nodes, {})) {
    replace(node.inputs);
    rewriter.AppendNode(std::move(node));
    const TensorId result =
        rewriter.processed_nodes_.back().outputs.empty() ? kNoTensor : rewriter.processed_nodes_.back().outputs[0];
    const auto applies = [&](Rule rule) { return rule(rewriter, rewriter.processed_nodes_.back()); };
    while (result != kNoTensor && rewriter.replacements_[result] == result && rewriter.is_visible_.back() &&
           rewriter.processed_nodes_.back().outputs.size() == 1 && std::ranges::any_of(rules, applies)) {
    }
  }
  for (Composite& composite : graph.composites) replace(composite.inputs);
  graph.nodes = std::move(rewriter.processed_nodes_);
}

void GraphRewriter::ApplyFusionRules(Graph& graph, std::span<const Rule> rules) {
  GraphRewriter rewriter(graph);
  rewriter.is_fusing_ = true;
  for (Node& node : std::exchange(graph.nodes, {})) rewriter.AppendNode(std::move(node));
  std::vector<Node>& pending = rewriter.processed_nodes_;
  graph.nodes.reserve(pending.size());
  while (!pending.empty()) {
    const auto applies = [&](Rule rule) { return rule(rewriter, pending.back()); };
    if (rewriter.is_visible_.back() && pending.back().outputs.size() == 1 &&
        rewriter.use_counts_[pending.back().outputs[0]] > 0 && std::ranges::any_of(rules, applies)) {
      continue;
    }
    for (const TensorId output : pending.back().outputs) rewriter.producers_[output] = kNoNode;
    graph.nodes.push_back(std::move(pending.back()));
    pending.pop_back();
    rewriter.is_visible_.pop_back();
  }
  std::ranges::reverse(graph.nodes);
  rewriter.UnlabelBrokenComposites();
}

GraphRewriter::GraphRewriter(Graph& graph) : graph_(graph), is_composite_broken_(graph.composites.size()) {
  GrowTables();
  processed_nodes_.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) AddUses(node.inputs);
  AddUses(graph.outputs);
}

const Node* GraphRewriter::FindProducer(TensorId id) const {
  if (id == kNoTensor || producers_[id] == kNoNode || !is_visible_[producers_[id]]) return nullptr;
  return &processed_nodes_[producers_[id]];
}

const Node* GraphRewriter::FindProducer(TensorId id, std::initializer_list<std::string_view> ops) const {
  const Node* node = FindProducer(id);
  return node && node->outputs.size() == 1 && std::ranges::contains(ops, node->op) ? node : nullptr;
}

const Node* GraphRewriter::FindFusedProducer(TensorId id, std::string_view name) const {
  const Node* node = producers_[id] == kNoNode ? nullptr : &processed_nodes_[producers_[id]];
  return node && IsFusedNode(*node) && node->op == name ? node : nullptr;
}

bool GraphRewriter::IsClosed(std::vector<const Node*> members) const {
  const Node* root = &processed_nodes_.back();
  members.push_back(root);
  std::ranges::sort(members);
  members.erase(std::ranges::unique(members).begin(), members.end());
  std::vector<TensorId> reads;
  for (const Node* member : members) reads.append_range(member->inputs);
  return std::ranges::all_of(members, [&](const Node* member) {
    return member == root || std::ranges::count(reads, member->outputs[0]) == use_counts_[member->outputs[0]];
  });
}

const Node* GraphRewriter::FindSingleUseProducer(TensorId id, std::initializer_list<std::string_view> ops) const {
  return id != kNoTensor && use_counts_[id] == 1 ? FindProducer(id, ops) : nullptr;
}

std::vector<TensorId> GraphRewriter::GetViews(TensorId id) const {
  constexpr size_t kMaxViewCount = 16;
  const std::vector<TensorId>& later = views_[view_sources_[id]];
  std::vector<TensorId> views = {view_sources_[id]};
  views.insert(views.end(), later.end() - std::min(later.size(), kMaxViewCount), later.end());
  // Those that a patch has since replaced are gone.
  std::erase_if(views,
                [&](TensorId view) { return replacements_[view] != view || view_sources_[view] != view_sources_[id]; });
  return views;
}

TensorId GraphRewriter::AddTensorLike(TensorId id) {
  const TensorId added =
      graph_.AddTensor({.name = tensor(id).name, .type = tensor(id).type, .quantization = tensor(id).quantization});
  GrowTables();
  return added;
}

TensorId GraphRewriter::AddConstant(DataType type, ExtentsView shape, SharedBytes data) {
  const TensorId id = AddTensorLike(processed_nodes_.back().outputs[0]);
  graph_.tensors[id] = MakeConstantTensor(tensor(id).name + "/constant", type, shape, std::move(data));
  return id;
}

bool GraphRewriter::Check(Patch& patch) {
  std::optional<Shape> result;
  for (Node& node : patch.nodes) {
    result = InferNode(graph_, node);
    if (!result) return false;
    if (&node != &patch.nodes.back()) graph_.tensors[node.outputs[0]].shape = result;
  }
  return result == tensor(processed_nodes_.back().outputs[0]).shape;
}

bool GraphRewriter::Commit(Patch patch) {
  std::vector<int32_t> sources = patch.nodes.back().sources;  // Errors name the first, so that stays first.
  patch.absorbed.push_back(&processed_nodes_.back());
  for (const Node* absorbed : patch.absorbed) {
    for (const int32_t source : absorbed->sources) {
      if (!std::ranges::contains(sources, source)) sources.push_back(source);
    }
  }
  patch.nodes.back().sources = std::move(sources);
  for (const Node& node : patch.nodes) AddUses(node.inputs);
  DropRoot();
  for (Node& node : patch.nodes) AppendNode(std::move(node));
  return true;
}

bool GraphRewriter::ReplaceRootUses(TensorId source) {
  const TensorId result = processed_nodes_.back().outputs[0];
  if (tensor(source).type != tensor(result).type || tensor(source).shape != tensor(result).shape ||
      !HaveSameQuantization(tensor(source), tensor(result)) || std::ranges::contains(graph_.outputs, result)) {
    return false;
  }
  replacements_[result] = source;
  use_counts_[source] += use_counts_[result];
  DropRoot();
  return true;
}

bool GraphRewriter::Replace(NodeBuilder& builder, TensorId result) {
  const Node& root = processed_nodes_.back();
  std::vector<Node> nodes = builder.Finish(builder.AddReshape(result, builder.shape(root.outputs[0])));
  if (nodes.empty()) return false;
  GrowTables();
  for (const Node& node : nodes) {
    AddUses(node.inputs);
    for (const TensorId input : node.inputs) {
      const Node* producer = FindProducer(input);
      if (producer && producer->composite >= 0 &&
          !std::ranges::contains(graph_.composites[producer->composite].outputs, input)) {
        is_composite_broken_[producer->composite] = true;
      }
    }
  }
  std::vector<const Node*> dead_nodes = {&root};
  for (const TensorId input : root.inputs) RemoveUse(input, &dead_nodes);

  // The main node is the one that errors should name: a fused node, or else a copy of an existing one.
  auto main = std::ranges::find_if(nodes, [](const Node& node) { return IsFusedNode(node) || !node.sources.empty(); });
  if (main == nodes.end()) --main;
  std::set<int32_t> known_sources(main->sources.begin(), main->sources.end());
  for (const Node* dead : dead_nodes) {
    if (dead->composite >= 0) is_composite_broken_[dead->composite] = true;
    for (const int32_t source : dead->sources) {
      if (known_sources.insert(source).second) main->sources.push_back(source);
    }
  }
  for (Node& node : nodes) {
    if (node.sources.empty() && !root.sources.empty()) node.sources = {root.sources[0]};
  }
  processed_nodes_.pop_back();
  is_visible_.pop_back();
  for (Node& node : nodes) AppendNode(std::move(node));
  return true;
}

bool GraphRewriter::IsVisible(const Node& node) const {
  const bool is_open =
      node.composite < 0 || (is_fusing_ && graph_.composites[node.composite].name.starts_with("odml."));
  return is_open && IsRankedBuiltin(graph_, node);
}

void GraphRewriter::GrowTables() {
  for (auto id = static_cast<TensorId>(replacements_.size()); id < std::ssize(graph_.tensors); ++id) {
    replacements_.push_back(id);
    view_sources_.push_back(id);
  }
  producers_.resize(graph_.tensors.size(), kNoNode);
  use_counts_.resize(graph_.tensors.size());
  views_.resize(graph_.tensors.size());
}

void GraphRewriter::AppendNode(Node node) {
  is_visible_.push_back(IsVisible(node));
  for (const TensorId output : node.outputs) {
    producers_[output] = static_cast<NodeId>(processed_nodes_.size());
    view_sources_[output] = output;
  }
  if (node.def->operand_conversion == OperandConversion::kView && is_visible_.back() &&
      HaveSameQuantization(tensor(node.inputs[0]), tensor(node.outputs[0]))) {
    view_sources_[node.outputs[0]] = view_sources_[node.inputs[0]];
    views_[view_sources_[node.outputs[0]]].push_back(node.outputs[0]);
  }
  processed_nodes_.push_back(std::move(node));
}

void GraphRewriter::AddUses(const std::vector<TensorId>& tensors) {
  for (const TensorId id : tensors) {
    if (id != kNoTensor && use_counts_[id]++ == 0 && producers_[id] != kNoNode &&
        processed_nodes_[producers_[id]].outputs.size() == 1) {
      AddUses(processed_nodes_[producers_[id]].inputs);  // The producer was dead, and is live again.
    }
  }
}

// When a tensor loses its last use, its producer's inputs lose a use too.
void GraphRewriter::RemoveUse(TensorId id, std::vector<const Node*>* dead_nodes) {
  for (std::vector<TensorId> pending = {id}; !pending.empty();) {
    const TensorId next = pending.back();
    pending.pop_back();
    if (next == kNoTensor || --use_counts_[next] > 0 || producers_[next] == kNoNode) continue;
    const Node& producer = processed_nodes_[producers_[next]];
    if (producer.outputs.size() != 1) continue;
    pending.append_range(producer.inputs);
    if (dead_nodes) dead_nodes->push_back(&producer);
  }
}

void GraphRewriter::DropRoot() {
  for (const TensorId input : processed_nodes_.back().inputs) RemoveUse(input, nullptr);
  producers_[processed_nodes_.back().outputs[0]] = kNoNode;
  processed_nodes_.pop_back();
  is_visible_.pop_back();
}

void GraphRewriter::UnlabelBrokenComposites() {
  for (Node& node : graph_.nodes) {
    if (node.composite >= 0 && is_composite_broken_[node.composite]) node.composite = -1;
  }
  for (size_t index = 0; index < is_composite_broken_.size(); ++index) {
    if (is_composite_broken_[index]) graph_.composites[index] = {};
  }
}

}  // namespace tenon
