#include "core/place/partitioner.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/ops/op_def.h"

namespace tenon {
namespace {

// What nodes must share in order to share a partition.
struct PartitionKey {
  int stage;
  int accelerator;
  NodeClass node_class;

  auto operator<=>(const PartitionKey&) const = default;
};

// A node, or a group of them.
struct SchedulingUnit {
  PartitionKey key;
  bool joins_any_class = true;
  std::vector<NodeId> nodes;
  std::vector<int> successors;
  int pending_predecessor_count = 0;
  int remaining_switch_count = 0;  // The maximum number of partition switches on a path to an output.
};

// A static node with weights gets a static partition, so that resizes do not repeat its setup.
bool HasWeights(const Node& node) {
  return std::ranges::contains(node.def->inputs, Operand::Role::kFloat, &Operand::role) && node.inputs.size() > 1;
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, const Uses& uses, bool split) : graph_(graph), uses_(uses), split_(split) {}

  PartitionResult Run(std::span<const Assignment> assignments) {
    if (const SchedulingUnit* mixed = MakeUnits(assignments)) return {.invalid_group = mixed->nodes};
    AddDependencyEdges(assignments);
    for (int unit = 0; unit < std::ssize(units_); ++unit) {
      if (units_[unit].pending_predecessor_count == 0) MarkReady(unit);
    }
    PartitionResult result;
    while (!ready_.empty()) result.partitions.push_back(BuildNextPartition());
    // A group on a dependency cycle never becomes ready, and blocks its successors.
    const auto blocked = std::ranges::find_if(
        units_, [](const SchedulingUnit& u) { return u.pending_predecessor_count > 0 && u.nodes.size() > 1; });
    if (blocked != units_.end()) result.invalid_group = blocked->nodes;
    return result;
  }

 private:
  // Returns a group that spans stages, if there is one.
  const SchedulingUnit* MakeUnits(std::span<const Assignment> assignments) {
    std::map<std::pair<int, uint32_t>, int> groups;
    int mixed = -1;
    for (const auto& [id, accelerator, group] : assignments) {
      const Node& node = graph_.nodes[id];
      const int new_index = static_cast<int>(units_.size());
      const int index = group == 0 ? new_index : groups.try_emplace({accelerator, group}, new_index).first->second;
      if (index == new_index) units_.push_back({.key = {node.run_stage, accelerator, node.node_class}});
      SchedulingUnit& unit = units_[unit_of_[id] = index];
      unit.nodes.push_back(id);
      unit.key.node_class = std::max(unit.key.node_class, node.node_class);
      unit.joins_any_class &= node.node_class == NodeClass::kStatic && !HasWeights(node);
      if (unit.key.stage != node.run_stage) mixed = index;
    }
    return mixed < 0 ? nullptr : &units_[mixed];
  }

  void AddDependencyEdges(std::span<const Assignment> assignments) {
    for (auto assignment = assignments.rbegin(); assignment != assignments.rend(); ++assignment) {
      const Node& node = graph_.nodes[assignment->node];
      const int later = unit_of_.at(assignment->node);
      for (const NodeId earlier : node.after) AddEdge(earlier, later);
      for (const TensorId input : node.inputs) {
        if (input != kNoTensor) AddEdge(uses_.producer(input), later);
      }
    }
  }

  // Edges are added in reverse topological order, so `later.remaining_switch_count` is already final.
  void AddEdge(NodeId earlier_node, int later_index) {
    const auto found = unit_of_.find(earlier_node);
    if (found == unit_of_.end() || found->second == later_index) return;
    SchedulingUnit& earlier = units_[found->second];
    SchedulingUnit& later = units_[later_index];
    earlier.successors.push_back(later_index);
    ++later.pending_predecessor_count;
    if (earlier.key.stage != later.key.stage) return;
    const bool either_joins = earlier.joins_any_class || later.joins_any_class;
    const bool can_share = earlier.key.accelerator == later.key.accelerator && earlier.key.accelerator != kCore &&
                           (either_joins || earlier.key == later.key);
    earlier.remaining_switch_count =
        std::max(earlier.remaining_switch_count, later.remaining_switch_count + (can_share ? 0 : 1));
  }

  // Orders by earliest stage; then most remaining switches, which minimizes the partition count; then units that fix
  // the node class; then the preferred accelerator, so that an asynchronous device starts first.
  auto GetPriority(int index) const {
    const SchedulingUnit& unit = units_[index];
    return std::tuple(unit.key.stage, -unit.remaining_switch_count, unit.joins_any_class, unit.key.accelerator, index);
  }

  void MarkReady(int index) {
    ready_.insert(GetPriority(index));
    GetReadyQueue(units_[index].key, units_[index].joins_any_class).insert(index);
  }

  std::set<int>& GetReadyQueue(const PartitionKey& key, bool joins_any_class) {
    return queues_[{joins_any_class ? PartitionKey{key.stage, key.accelerator} : key, joins_any_class}];
  }

  void AppendUnit(int index, NodePartition& partition) {
    const SchedulingUnit& unit = units_[index];
    ready_.erase(GetPriority(index));
    GetReadyQueue(unit.key, unit.joins_any_class).erase(index);
    partition.nodes.append_range(unit.nodes);
    for (const int successor : unit.successors) {
      if (--units_[successor].pending_predecessor_count == 0) MarkReady(successor);
    }
  }

  NodePartition BuildNextPartition() {
    const int first = std::get<4>(*ready_.begin());
    PartitionKey key = units_[first].key;
    bool is_class_undecided = units_[first].joins_any_class;
    NodePartition partition = {key.accelerator, key.node_class, key.stage};
    AppendUnit(first, partition);
    while (key.accelerator != kCore && !split_) {
      const std::set<int>* queue = &GetReadyQueue(key, true);
      for (const NodeClass next : {NodeClass::kStatic, NodeClass::kResizable, NodeClass::kDataDependent}) {
        if (!queue->empty() || (!is_class_undecided && next != key.node_class)) continue;
        queue = &GetReadyQueue({key.stage, key.accelerator, next}, false);
        if (queue->empty()) continue;
        partition.node_class = key.node_class = next;
        is_class_undecided = false;
      }
      if (queue->empty()) break;
      AppendUnit(*queue->begin(), partition);
    }
    return partition;
  }

  const Graph& graph_;
  const Uses& uses_;
  const bool split_;
  std::vector<SchedulingUnit> units_;
  std::unordered_map<NodeId, int> unit_of_;
  std::set<std::tuple<int, int, bool, int, int>> ready_;
  std::map<std::pair<PartitionKey, bool>, std::set<int>> queues_;  // The same units, by what they can join.
};

}  // namespace

PartitionResult PartitionGraph(const Graph& graph, const Uses& uses, std::span<const Assignment> assignments,
                               bool split) {
  return Partitioner(graph, uses, split).Run(assignments);
}

}  // namespace tenon
