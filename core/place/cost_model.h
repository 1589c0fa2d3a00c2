// The cost model of `auto`: estimates which of the nodes that a device accepts run faster there than on the CPU.
#pragma once

#include <span>
#include <vector>

#include "core/place/partitioner.h"
#include "core/place/work_estimator.h"
#include "core/selection/selection.h"

namespace tenon {

class CostModel {
 public:
  // `graph`, `uses` and `parameters` must outlive this object.
  CostModel(const Graph& graph, const Uses& uses, const CostParameters& parameters)
      : graph_(graph), uses_(uses), parameters_(parameters), work_estimator_(graph) {}

  // Returns whether any subset of `nodes` could save time on the device. If not, the device need not be queried.
  bool CanSaveTime(std::span<const NodeId> nodes) const;
  // Removes from `accepted`, and returns, the nodes of each cluster that is estimated to be faster on the CPU.
  // `all_nodes` are the nodes being placed. Both lists are in graph order.
  std::vector<NodeId> RemoveUnprofitableNodes(std::span<const NodeId> all_nodes,
                                              std::vector<Assignment>& accepted) const;

 private:
  using NodeClusters = std::vector<std::vector<NodeId>>;

  NodeClusters FindConnectedClusters(std::span<const Assignment> accepted) const;
  NodeClusters FindPartitionClusters(std::span<const NodeId> all_nodes, std::span<const Assignment> accepted) const;
  // CPU time minus device time, in seconds.
  double EstimateTimeSaved(NodeId id) const;
  double EstimateTimeSaved(const std::vector<NodeId>& cluster, std::span<const Assignment> accepted) const;

  const Graph& graph_;
  const Uses& uses_;
  const CostParameters& parameters_;
  const WorkEstimator work_estimator_;
};

}  // namespace tenon
