#include "core/rewrite/transpose_regions.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "core/rewrite/axis_operands.h"
#include "core/rewrite/graph_rewriter.h"
#include "core/rewrite/permutation_chain.h"

namespace tenon {
namespace {

// A tensor that enters or leaves a region, with the reshapes and transposes that adjoin it.
struct RegionBoundary {
  Shape shape;     // In the region's rank.
  IndexMap chain;  // For an input, from its indices to the chain's source; for an output, from the chain's end to it.
  bool is_input = false;
  bool is_chain_removable = false;
};

double EstimateElementCount(const Shape& shape) {
  constexpr double kTypicalExtent = 64;
  double count = 1;
  for (const Dim& dim : shape) count *= dim.is_constant() ? static_cast<double>(dim.value()) : kTypicalExtent;
  return count;
}

// The change in the number of elements that are transposed at `boundary` if its region is permuted.
double EstimateCostChange(const RegionBoundary& boundary, ExtentsView permutation) {
  const std::optional<IndexMap> merged =
      boundary.is_input ? Compose(MakeTransposeMap(boundary.shape, permutation), boundary.chain)
                        : Compose(boundary.chain, MakeTransposeMap(PermuteShape(boundary.shape, permutation),
                                                                   InvertPermutation(permutation)));
  const double count = EstimateElementCount(boundary.shape);
  if (!merged) return count;
  const bool saves_transpose = boundary.is_chain_removable && !IsIdentity(boundary.chain);
  return (IsIdentity(*merged) ? 0 : count) - (saves_transpose ? count : 0);
}

class TransposeMover {
 public:
  explicit TransposeMover(Graph& graph)
      : graph_(graph), uses_(graph), behaviors_(graph.nodes.size()), regions_(graph.nodes.size()) {}

  bool Run() {
    FindRegions();
    std::map<NodeId, std::vector<NodeId>> members;
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      if (behaviors_[id]) members[GetRegion(id)].push_back(id);
    }
    std::map<NodeId, Extents> permutations;
    for (const auto& [region, nodes] : members) {
      if (std::optional<Extents> permutation = ChoosePermutation(nodes)) permutations[region] = *permutation;
    }
    if (permutations.empty()) return false;
    std::vector<Node> nodes;
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const auto found = permutations.find(GetRegion(id));
      if (found == permutations.end() || !AppendPermuted(id, found->second, nodes)) nodes.push_back(graph_.nodes[id]);
    }
    graph_.nodes = std::move(nodes);
    return true;
  }

 private:
  const Shape& shape(TensorId id) const { return *graph_.tensors[id].shape; }

  size_t GetRank(NodeId id) const {
    return GetFullRankShape(graph_, graph_.nodes[id], graph_.nodes[id].outputs[0]).size();
  }

  std::span<const TensorId> GetDataInputs(NodeId id) const {
    return std::span(graph_.nodes[id].inputs)
        .subspan(behaviors_[id]->first_data_input, behaviors_[id]->data_input_count);
  }

  NodeId GetRegion(NodeId id) {
    while (regions_[id] != id) id = regions_[id] = regions_[regions_[id]];
    return id;
  }

  // True if `consumer` can read the permuted form of `tensor` as its producer writes it.
  bool IsInnerEdge(TensorId tensor, NodeId consumer) const {
    const NodeId producer = uses_.producer(tensor);
    return producer != kNoNode && behaviors_[producer] && behaviors_[consumer] &&
           std::ranges::contains(GetDataInputs(consumer), tensor) && shape(tensor).size() == GetRank(producer) &&
           shape(tensor).size() == GetRank(consumer);
  }

  void FindRegions() {
    std::iota(regions_.begin(), regions_.end(), 0);
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      behaviors_[id] = GetAxisBehavior(graph_, graph_.nodes[id]);
      if (!behaviors_[id]) continue;
      const auto can_transpose = [&](TensorId tensor) {
        if (tensor == kNoTensor) return true;
        const Tensor& operand = graph_.tensors[tensor];
        return shape(tensor).size() <= GetRank(id) && !std::ranges::contains(shape(tensor), Dim(0)) &&
               operand.type != DataType::kString && BitsOf(operand.type) >= 8 &&
               (!operand.quantization || operand.quantization->per_tensor());
      };
      if (!std::ranges::all_of(GetDataInputs(id), can_transpose) ||
          !std::ranges::all_of(graph_.nodes[id].outputs, can_transpose)) {
        behaviors_[id].reset();
        continue;
      }
      for (const TensorId input : GetDataInputs(id)) {
        if (input != kNoTensor && IsInnerEdge(input, id)) regions_[GetRegion(uses_.producer(input))] = GetRegion(id);
      }
    }
  }

  const Node* GetUnlabelledBuiltin(NodeId id) const {
    const bool is_visible =
        id != kNoNode && graph_.nodes[id].composite < 0 && IsRankedBuiltin(graph_, graph_.nodes[id]);
    return is_visible ? &graph_.nodes[id] : nullptr;
  }

  bool HasSingleUse(TensorId id) const { return !uses_.is_output(id) && uses_.consumers(id).size() == 1; }

  RegionBoundary DescribeInput(TensorId input, NodeId consumer) {
    constexpr size_t kMaxConsumerCount = 16;
    const std::vector<NodeId>& consumers = uses_.consumers(input);
    bool is_exclusive = !uses_.is_output(input) && consumers.size() <= kMaxConsumerCount &&
                        std::ranges::all_of(consumers, [&](NodeId id) { return GetRegion(id) == GetRegion(consumer); });
    const PermutationChain chain = TracePermutations(graph_, input, [&](TensorId id) {
      const Node* producer = GetUnlabelledBuiltin(uses_.producer(id));
      if (producer && id != input && GetPermutationMap(graph_, *producer)) is_exclusive &= HasSingleUse(id);
      return producer;
    });
    return {ExpandRank(shape(input), GetRank(consumer)), chain.map, true, is_exclusive};
  }

  // The chain from the end of the reshapes and transposes that begin with `consumer` back to `output`.
  IndexMap TraceConsumers(TensorId output, NodeId consumer) const {
    TensorId end = output;
    for (int length = 0; length < kMaxChainLength; ++length) {
      const Node* node = GetUnlabelledBuiltin(consumer);
      if (!node || !GetPermutationMap(graph_, *node) || node->inputs[0] != end) break;
      end = node->outputs[0];
      consumer = HasSingleUse(end) ? uses_.consumers(end)[0] : kNoNode;
    }
    const PermutationChain chain = TracePermutations(
        graph_, end, [&](TensorId id) { return id == output ? nullptr : &graph_.nodes[uses_.producer(id)]; });
    return chain.source == output ? chain.map : MakeDenseMap(shape(output));
  }

  void DescribeOutput(NodeId producer, TensorId output, std::vector<RegionBoundary>& boundaries) const {
    const Shape full = GetFullRankShape(graph_, graph_.nodes[producer], output);
    bool is_read_as_stored = uses_.is_output(output);
    for (const NodeId consumer : uses_.consumers(output)) {
      if (IsInnerEdge(output, consumer)) continue;
      IndexMap chain = TraceConsumers(output, consumer);
      if (IsIdentity(chain)) {
        is_read_as_stored = true;
      } else {
        boundaries.push_back({full, std::move(chain), false, true});
      }
    }
    if (is_read_as_stored) boundaries.push_back({full, MakeDenseMap(full)});
  }

  static std::optional<Extents> FindInputOrder(const RegionBoundary& input) {
    IndexMap axes = MakeDenseMap(input.shape);
    for (IndexDigit& axis : axes) {
      const std::optional<IndexMap> digits = Compose({axis}, input.chain);
      if (!digits || digits->size() > 1) return std::nullopt;
      if (!digits->empty()) axis = digits->front();
    }
    return FindStorageOrder(axes);
  }

  std::optional<Extents> ChoosePermutation(const std::vector<NodeId>& nodes) {
    constexpr size_t kMaxCandidateCount = 4;
    std::map<TensorId, NodeId> inputs;
    for (const NodeId id : nodes) {
      for (const TensorId input : GetDataInputs(id)) {
        if (input != kNoTensor && !graph_.tensors[input].is_constant() && !IsInnerEdge(input, id)) inputs[input] = id;
      }
    }
    std::vector<RegionBoundary> boundaries;
    std::vector<Extents> candidates;
    for (const auto& [input, consumer] : inputs) {
      const RegionBoundary& boundary = boundaries.emplace_back(DescribeInput(input, consumer));
      const std::optional<Extents> order = IsIdentity(boundary.chain) ? std::nullopt : FindInputOrder(boundary);
      if (order && candidates.size() < kMaxCandidateCount && !std::ranges::contains(candidates, *order))
        candidates.push_back(*order);
    }
    if (candidates.empty()) return std::nullopt;
    for (const NodeId id : nodes) {
      for (const TensorId output : graph_.nodes[id].outputs) DescribeOutput(id, output, boundaries);
    }
    const bool needs_last_axis = std::ranges::any_of(nodes, [&](NodeId id) { return behaviors_[id]->keeps_last_axis; });
    const bool has_fused_node = std::ranges::any_of(nodes, [&](NodeId id) { return IsFusedNode(graph_.nodes[id]); });
    std::optional<Extents> best;
    double best_change = 0;
    for (const Extents& candidate : candidates) {
      const bool keeps_last_axis = candidate.back() == std::ssize(candidate) - 1;
      if (needs_last_axis && !keeps_last_axis) continue;
      double change = 0;
      for (const RegionBoundary& boundary : boundaries) change += EstimateCostChange(boundary, candidate);
      // At equal cost a transpose moves past a norm or a rotation, so that the attention after it can absorb it.
      if (change < best_change || (change == 0 && !best && keeps_last_axis && has_fused_node)) {
        best = candidate;
        best_change = change;
      }
    }
    return best;
  }

  // Appends the node in permuted form, and a transpose that restores each of its outputs.
  bool AppendPermuted(NodeId id, const Extents& permutation, std::vector<Node>& nodes) {
    const Node& original = graph_.nodes[id];
    std::vector<Node> added;
    const auto finish = [&](NodeBuilder& builder, TensorId result) {
      std::vector<Node> built = builder.Finish(result);
      for (Node& node : built) node.sources = original.sources;
      added.append_range(built | std::views::as_rvalue);
      return !built.empty();
    };
    Node permuted = original;
    for (size_t i = 0; i < behaviors_[id]->data_input_count; ++i) {
      TensorId& input = permuted.inputs[behaviors_[id]->first_data_input + i];
      if (input == kNoTensor || ElementCount(shape(input)) == 1) continue;
      if (IsInnerEdge(input, id) && permuted_tensors_.contains(input)) {
        input = permuted_tensors_[input];
        continue;
      }
      const Shape full = ExpandRank(shape(input), permutation.size());
      const TensorId transposed = AddTensorLike(input, PermuteShape(full, permutation));
      NodeBuilder builder(graph_, transposed);
      const std::pair key(input, GetRegion(id));
      input = permuted_constants_.contains(key) ? permuted_constants_[key]
                                                : builder.AddTranspose(builder.AddReshape(input, full), permutation);
      if (graph_.tensors[input].is_constant()) {
        permuted_constants_[key] = input;
        continue;
      }
      if (!finish(builder, input)) return false;
      input = transposed;
    }
    NodeBuilder constants(graph_, original.outputs[0]);
    PermuteAxisOperands(graph_, constants, permuted, permutation);
    for (TensorId& output : permuted.outputs)
      output = AddTensorLike(output, PermuteShape(GetFullRankShape(graph_, original, output), permutation));
    if (!IsFusedNode(permuted) && InferNode(graph_, permuted) != shape(permuted.outputs[0])) return false;
    added.push_back(permuted);
    for (const auto [output, result] : std::views::zip(original.outputs, permuted.outputs)) {
      NodeBuilder builder(graph_, output);
      const TensorId restored = builder.AddTranspose(result, InvertPermutation(permutation));
      if (!finish(builder, builder.AddReshape(restored, builder.shape(output)))) return false;
    }
    for (const auto [output, result] : std::views::zip(original.outputs, permuted.outputs))
      permuted_tensors_[output] = result;
    nodes.append_range(added | std::views::as_rvalue);
    return true;
  }

  TensorId AddTensorLike(TensorId id, Shape new_shape) {
    const Tensor& tensor = graph_.tensors[id];
    return graph_.AddTensor({.name = tensor.name,
                             .type = tensor.type,
                             .quantization = tensor.quantization,
                             .has_stored_rank = false,
                             .shape = std::move(new_shape)});
  }

  Graph& graph_;
  const Uses uses_;
  std::vector<std::optional<AxisBehavior>> behaviors_;  // By node. Absent outside regions.
  std::vector<NodeId> regions_;                         // A union-find forest of nodes.
  std::map<TensorId, TensorId> permuted_tensors_;
  std::map<std::pair<TensorId, NodeId>, TensorId> permuted_constants_;  // By constant and region.
};

}  // namespace

bool MoveTransposes(Graph& graph) { return TransposeMover(graph).Run(); }

}  // namespace tenon
