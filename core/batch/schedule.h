// Decides which nodes run on the whole batch, and groups the others into as few sample loops as it can.
#pragma once

#include <span>
#include <vector>

#include "core/batch/batching_rules.h"

namespace tenon::batching {

struct Schedule {
  // The nodes of each phase, in execution order. Even phases run on the whole batch; each odd phase is a sample loop.
  std::vector<std::vector<NodeId>> phases;
  // By node, for those in even phases. Null if the node reads only shared tensors.
  std::vector<BatchingRule> rules;
};

constexpr bool IsLoopPhase(int64_t phase) { return phase % 2 == 1; }

Schedule ScheduleNodes(const Graph& sample_graph, std::span<const TensorId> batched_inputs);

}  // namespace tenon::batching
