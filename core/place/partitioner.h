// The graph partitioner: groups nodes that are assigned to accelerators into an ordered list of partitions.
#pragma once

#include <span>
#include <vector>

#include "core/graph/graph.h"

namespace tenon {

inline constexpr int kCore = -1;  // The accelerator index of the nodes that core runs.

struct Assignment {
  NodeId node;
  int accelerator = kCore;
  uint32_t group = 0;  // Nodes with the same accelerator and a group other than 0 must stay together.
};

struct NodePartition {
  int accelerator;
  NodeClass node_class;
  int stage;
  std::vector<NodeId> nodes;
};

struct PartitionResult {
  std::vector<NodePartition> partitions;  // Each needs only those before it.
  std::vector<NodeId> invalid_group;      // If not empty, a group that no partition can hold; ignore `partitions`.
};

// Each partition has one accelerator, stage and class, except that cheap static nodes join any neighbour. Minimizes the
// partition count heuristically; with `split`, makes one partition for each node or group. `assignments` are in graph
// order.
PartitionResult PartitionGraph(const Graph& graph, const Uses& uses, std::span<const Assignment> assignments,
                               bool split);

}  // namespace tenon
