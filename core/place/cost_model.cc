#include "core/place/cost_model.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <limits>
#include <map>

#include "core/reference/reference.h"

namespace tenon {
namespace {

bool ContainsNode(std::span<const Assignment> accepted, NodeId id) {
  return std::ranges::binary_search(accepted, id, {}, &Assignment::node);
}

}  // namespace

double CostModel::EstimateTimeSaved(NodeId id) const {
  const Node& node = graph_.nodes[id];
  if (!ReferenceCanRun(node)) return std::numeric_limits<double>::infinity();
  const double operations = work_estimator_.CountOperations(node);
  const double bytes = work_estimator_.EstimateBytesMoved(node);
  const auto estimate_seconds = [&](const TenonCostExtension& costs) {
    return std::max(operations / costs.operations_per_second, bytes / costs.bytes_per_second) + costs.seconds_per_node;
  };
  return estimate_seconds(parameters_.cpu) - estimate_seconds(parameters_.device);
}

bool CostModel::CanSaveTime(std::span<const NodeId> nodes) const {
  double max_time_saved = 0;
  for (const NodeId id : nodes) max_time_saved += std::max(EstimateTimeSaved(id), 0.0);
  return max_time_saved > parameters_.device.seconds_per_partition;
}

// A tensor that crosses between the CPU and the device costs a copy. One that is shared with another cluster on the
// device saves a copy, which moving `cluster` to the CPU would add.
double CostModel::EstimateTimeSaved(const std::vector<NodeId>& cluster, std::span<const Assignment> accepted) const {
  double time_saved = -parameters_.device.seconds_per_partition;
  for (const NodeId id : cluster) time_saved += EstimateTimeSaved(id);
  if (parameters_.device.transfer_bytes_per_second == 0) return time_saved;

  const Region region = MakeRegion(graph_, uses_, cluster);
  const auto on_cpu = [&](NodeId id) { return !graph_.nodes[id].folded && !ContainsNode(accepted, id); };
  double copied_bytes = 0;
  for (const TensorId id : region.inputs)
    copied_bytes += work_estimator_.EstimateBytes(id) * (ContainsNode(accepted, uses_.producer(id)) ? -1 : 1);
  for (const TensorId id : region.outputs) {
    copied_bytes += work_estimator_.EstimateBytes(id) *
                    (uses_.is_output(id) || std::ranges::any_of(uses_.consumers(id), on_cpu) ? 1 : -1);
  }
  return time_saved - copied_bytes / parameters_.device.transfer_bytes_per_second;
}

CostModel::NodeClusters CostModel::FindConnectedClusters(std::span<const Assignment> accepted) const {
  boost::disjoint_sets_with_storage<> sets(graph_.nodes.size());
  std::map<uint32_t, NodeId> first_of_group;
  for (const auto& [id, accelerator, group] : accepted) {
    if (group != 0) sets.union_set(id, first_of_group.try_emplace(group, id).first->second);
    for (const TensorId input : graph_.nodes[id].inputs) {
      if (input != kNoTensor && ContainsNode(accepted, uses_.producer(input)))
        sets.union_set(id, uses_.producer(input));
    }
  }
  std::map<size_t, std::vector<NodeId>> members;
  for (const Assignment& assignment : accepted) members[sets.find_set(assignment.node)].push_back(assignment.node);
  NodeClusters clusters;
  for (auto& [representative, nodes] : members) clusters.push_back(std::move(nodes));
  return clusters;
}

// Returns the device's partitions, assuming that all other nodes are on one other accelerator.
CostModel::NodeClusters CostModel::FindPartitionClusters(std::span<const NodeId> all_nodes,
                                                         std::span<const Assignment> accepted) const {
  const int device = accepted[0].accelerator;
  std::vector<Assignment> assignments(accepted.begin(), accepted.end());
  for (const NodeId id : all_nodes) {
    if (!ContainsNode(accepted, id)) assignments.push_back({id, device + 1});
  }
  std::ranges::sort(assignments, {}, &Assignment::node);
  PartitionResult result = PartitionGraph(graph_, uses_, assignments, /*split=*/false);
  NodeClusters clusters;
  for (NodePartition& partition : result.partitions) {
    if (partition.accelerator == device && result.invalid_group.empty()) clusters.push_back(std::move(partition.nodes));
  }
  return clusters;
}

// Evaluates connected clusters as a whole, so that small partitions cannot justify each other's copies; then each
// partition alone, so that a large one cannot hide an unprofitable neighbour. Repeats, because each removal changes the
// neighbours' costs.
std::vector<NodeId> CostModel::RemoveUnprofitableNodes(std::span<const NodeId> all_nodes,
                                                       std::vector<Assignment>& accepted) const {
  std::set<NodeId> unprofitable;
  const auto remove_unprofitable = [&](const NodeClusters& clusters) {
    for (const std::vector<NodeId>& cluster : clusters) {
      if (EstimateTimeSaved(cluster, accepted) <= 0) unprofitable.insert_range(cluster);
    }
    return std::erase_if(accepted, [&](const Assignment& each) { return unprofitable.contains(each.node); }) > 0;
  };
  while (!accepted.empty() && (remove_unprofitable(FindConnectedClusters(accepted)) ||
                               remove_unprofitable(FindPartitionClusters(all_nodes, accepted))))
    continue;
  return {unprofitable.begin(), unprofitable.end()};
}

}  // namespace tenon
