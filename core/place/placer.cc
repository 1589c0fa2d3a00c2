#include "core/place/placer.h"

#include <algorithm>
#include <ranges>

#include "core/backend/graph_view.h"
#include "core/base/text.h"
#include "core/infer/control_flow.h"
#include "core/ops/op_def.h"
#include "core/place/cost_model.h"
#include "core/reference/reference.h"

namespace tenon {
namespace {

// One placement of a subset of a graph's nodes. A declined node is never offered again, so the loop terminates.
class Placement {
 public:
  Placement(const Placer& placer, std::shared_ptr<const Graph> graph, std::vector<NodeId> nodes, int first_accelerator)
      : placer_(placer),
        plan_{.graph = std::move(graph)},
        graph_(*plan_.graph),
        uses_(graph_),
        nodes_(std::move(nodes)),
        first_accelerator_(first_accelerator) {}

  Result<Plan> Run() {
    for (bool all_compiled = false; !all_compiled;) {
      TENON_ASSIGN(const std::vector<Assignment> assignments, AssignNodes());
      PartitionResult partitioning = PartitionGraph(graph_, uses_, assignments, placer_.options().split_partitions);
      if (!partitioning.invalid_group.empty()) {
        const int accelerator =
            std::ranges::find(assignments, partitioning.invalid_group[0], &Assignment::node)->accelerator;
        Decline(partitioning.invalid_group, accelerator,
                "the accelerator grouped the node with others that cannot share a partition");
        continue;
      }
      plan_.is_grouped.assign(graph_.nodes.size(), false);
      for (const Assignment& assignment : assignments) plan_.is_grouped[assignment.node] = assignment.group != 0;
      TENON_ASSIGN(all_compiled, Compile(std::move(partitioning.partitions)));
    }
    return std::move(plan_);
  }

 private:
  Result<std::vector<Assignment>> AssignNodes() {
    std::vector<Assignment> assignments;
    std::vector<NodeId> unassigned;
    for (const NodeId id : nodes_) {
      if (graph_.nodes[id].def->effects == Effects::kControl) {
        assignments.push_back({id});
      } else {
        unassigned.push_back(id);
      }
    }
    for (int accelerator = first_accelerator_; accelerator < std::ssize(placer_.candidates()); ++accelerator) {
      TENON_ASSIGN(const std::vector<Assignment> accepted, OfferNodes(accelerator, unassigned));
      std::erase_if(unassigned,
                    [&](NodeId id) { return std::ranges::binary_search(accepted, id, {}, &Assignment::node); });
      assignments.append_range(accepted);
    }
    if (!unassigned.empty()) return MakeUnplaceableError(unassigned.front());
    std::ranges::sort(assignments, {}, &Assignment::node);
    return assignments;
  }

  Result<std::vector<Assignment>> OfferNodes(int accelerator, const std::vector<NodeId>& nodes) {
    std::vector<NodeId> offered;
    for (const NodeId id : nodes) {
      if (const char* reason = GetExclusionReason(accelerator, graph_.nodes[id]))
        Decline({&id, 1}, accelerator, reason);
      if (!WasDeclined(id, accelerator)) offered.push_back(id);
    }
    if (offered.empty()) return std::vector<Assignment>();
    const std::optional<CostParameters>& cost_parameters = placer_.candidates()[accelerator].cost_parameters;
    if (!cost_parameters) return QuerySupportedNodes(accelerator, offered);

    const CostModel cost_model(graph_, uses_, *cost_parameters);
    if (!cost_model.CanSaveTime(offered)) {
      Decline(offered, accelerator,
              "`auto` did not query the device: there is too little work to be faster than the CPU. Name the device to "
              "use it anyway.");
      return std::vector<Assignment>();
    }
    TENON_ASSIGN(std::vector<Assignment> accepted, QuerySupportedNodes(accelerator, offered));
    Decline(cost_model.RemoveUnprofitableNodes(nodes_, accepted), accelerator,
            "`auto` expects the CPU to be faster here, copies included. Name the device to use it anyway.");
    return accepted;
  }

  Result<std::vector<Assignment>> QuerySupportedNodes(int accelerator, const std::vector<NodeId>& offered) {
    std::vector<Assignment> accepted;
    const Result<std::vector<NodeSupport>> node_supports =
        placer_.candidates()[accelerator].accelerator->Query(graph_, offered);
    if (!node_supports.ok()) {
      TENON_TRY(DeclineOrFail(accelerator, "examine", MakeRegion(graph_, uses_, offered), node_supports.error()));
      return accepted;
    }
    for (const auto& [id, support] : std::views::zip(offered, *node_supports)) {
      if (support.accepted) accepted.push_back({id, accelerator, support.group});
      if (!support.accepted) Decline({&id, 1}, accelerator, support.reason);
    }
    return accepted;
  }

  const char* GetExclusionReason(int accelerator, const Node& node) const {
    const Options& options = placer_.options();
    const Candidate& candidate = placer_.candidates()[accelerator];
    const bool is_excluded = std::ranges::contains(options.excluded_operators, node.op) ||
                             std::ranges::find_first_of(node.sources, options.excluded_nodes) != node.sources.end();
    if (candidate.accelerator->name() != kReferenceName) {
      if (ReplacesBuiltin(node)) return "the app has a custom operator of that name";
      return is_excluded ? "the app excluded it" : nullptr;
    }
    const bool is_unlisted =
        options.strict && candidate.selection_reason == Candidate::SelectionReason::kAsFallback && !is_excluded;
    return is_unlisted
               ? "`strict` is set, and `reference` is not listed. Add it to the accelerators, or unset `strict`."
               : nullptr;
  }

  // Returns false if a partition failed to compile, so that its nodes must be placed again.
  Result<bool> Compile(std::vector<NodePartition> node_partitions) {
    bool all_compiled = true;
    std::map<std::pair<int, std::vector<NodeId>>, Partition> earlier;
    for (Partition& partition : std::exchange(plan_.partitions, {})) {
      earlier[{partition.accelerator, partition.region.nodes}] = std::move(partition);
    }
    for (NodePartition& node_partition : node_partitions) {
      Partition partition = {node_partition.accelerator, node_partition.node_class, node_partition.stage,
                             MakeRegion(graph_, uses_, std::move(node_partition.nodes))};
      if (const auto same = earlier.find({node_partition.accelerator, partition.region.nodes}); same != earlier.end()) {
        partition = std::move(same->second);
      } else if (node_partition.accelerator == kCore) {
        TENON_TRY(PlaceBodies(partition));
      } else if (auto program =
                     placer_.candidates()[node_partition.accelerator].accelerator->Compile(graph_, partition.region);
                 program.ok()) {
        partition.program = *std::move(program);
      } else {
        TENON_TRY(DeclineOrFail(node_partition.accelerator, "compile", partition.region, program.error()));
        all_compiled = false;
        continue;
      }
      plan_.partitions.push_back(std::move(partition));
    }
    return all_compiled;
  }

  Status PlaceBodies(Partition& partition) const {
    const Node& node = graph_.nodes[partition.region.nodes[0]];
    for (size_t i = 0; i < node.bodies.size(); ++i) {
      Result<Plan> body = placer_.Place(node.bodies[i]);
      if (!body.ok()) return AddErrorContext(DescribeBody(node, i), body.error());
      partition.bodies.push_back(*std::move(body));
    }
    return {};
  }

  Status DeclineOrFail(int accelerator, std::string_view action, const Region& region, const Error& error) {
    Error annotated_error = placer_.AddPartitionContext(accelerator, action, graph_, region, error);
    if (!placer_.TryBeginFallback(accelerator, annotated_error)) return annotated_error;
    Decline(region.nodes, accelerator, fmt::format("failed to {}: {}", action, error.message));
    return {};
  }

  void Decline(std::span<const NodeId> nodes, int accelerator, const std::string& reason) {
    for (const NodeId id : nodes) plan_.declined[id].try_emplace(accelerator, reason);
  }

  bool WasDeclined(NodeId id, int accelerator) const {
    const auto reasons = plan_.declined.find(id);
    return reasons != plan_.declined.end() && reasons->second.contains(accelerator);
  }

  Error MakeUnplaceableError(NodeId id) {
    std::vector<std::string> reasons;
    for (const auto& [accelerator, reason] : plan_.declined[id]) {
      reasons.push_back(fmt::format("{}: {}", placer_.GetAcceleratorName(accelerator), reason));
    }
    return MakeUnsupportedError("nothing can run {}. {}", Describe(graph_.nodes[id]), Join(reasons, "; "));
  }

  const Placer& placer_;
  Plan plan_;
  const Graph& graph_;
  const Uses uses_;
  const std::vector<NodeId> nodes_;
  const int first_accelerator_;
};

}  // namespace

Result<Plan> Placer::Place(std::shared_ptr<const Graph> graph) const {
  std::vector<NodeId> nodes;
  for (NodeId id = 0; id < std::ssize(graph->nodes); ++id) {
    if (!graph->nodes[id].folded) nodes.push_back(id);
  }
  return Placement(*this, std::move(graph), std::move(nodes), 0).Run();
}

bool Placer::TryBeginFallback(int accelerator, const Error& cause) const {
  if (options_.strict || accelerator + 1 == std::ssize(candidates_) ||
      GetAcceleratorName(accelerator) == kReferenceName)
    return false;
  ReportEvent(options_, {Event::Kind::kFallback, GetAcceleratorName(accelerator), cause.message});
  return true;
}

Result<Plan> Placer::PlaceFallback(std::shared_ptr<const Graph> graph, const Partition& failed) const {
  return Placement(*this, std::move(graph), failed.region.nodes, failed.accelerator + 1).Run();
}

std::string Placer::GetAcceleratorName(int accelerator) const {
  return accelerator == kCore ? "core" : candidates_[accelerator].accelerator->name();
}

Error Placer::AddPartitionContext(int accelerator, std::string_view action, const Graph& graph, const Region& region,
                                  const Error& error) const {
  if (GetAcceleratorName(accelerator) == kReferenceName) return error;  // Its errors name their nodes already.
  const std::string others = region.nodes.size() > 1 ? fmt::format(" and {} more nodes", region.nodes.size() - 1) : "";
  return AddErrorContext(fmt::format("'{}' failed to {} {}{}", GetAcceleratorName(accelerator), action,
                                     Describe(graph.nodes[region.nodes[0]]), others),
                         error);
}

}  // namespace tenon
