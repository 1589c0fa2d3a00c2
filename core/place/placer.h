// Placement: offers nodes to the accelerators in order, partitions them, and compiles the partitions.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/place/partitioner.h"
#include "core/selection/selection.h"

namespace tenon {

struct Plan;

struct Partition {
  int accelerator = kCore;
  NodeClass node_class = NodeClass::kStatic;
  int stage = 0;
  Region region;
  std::shared_ptr<Program> program;  // Null for core, whose partitions are single control nodes.
  std::vector<Plan> bodies;          // Of such a node.
};

struct Plan {
  std::shared_ptr<const Graph> graph;
  std::vector<Partition> partitions;                      // In the order that they run.
  std::map<NodeId, std::map<int, std::string>> declined;  // Each accelerator's reason for declining a node.
  std::vector<bool> is_grouped;                           // By node: its accelerator accepted it as part of a group.
};

// Immutable, so sessions share it when they have to place nodes again.
class Placer {
 public:
  Placer(std::vector<Candidate> candidates, Options options)
      : candidates_(std::move(candidates)), options_(std::move(options)) {}

  // The graph must be staged.
  Result<Plan> Place(std::shared_ptr<const Graph> graph) const;

  // Returns whether fallback from `accelerator` to a later one is allowed. If so, reports a fallback event with
  // `cause`.
  bool TryBeginFallback(int accelerator, const Error& cause) const;
  // Places the nodes of `failed` on the accelerators after its own, for the fallback path.
  Result<Plan> PlaceFallback(std::shared_ptr<const Graph> graph, const Partition& failed) const;

  const std::vector<Candidate>& candidates() const { return candidates_; }
  const Options& options() const { return options_; }
  std::string GetAcceleratorName(int accelerator) const;
  // For messages: "'xnnpack' failed to resize CONV_2D (node 3) and 11 more nodes: ...".
  Error AddPartitionContext(int accelerator, std::string_view action, const Graph& graph, const Region& region,
                            const Error& error) const;

 private:
  std::vector<Candidate> candidates_;
  Options options_;
};

}  // namespace tenon
