#include "core/batch/schedule.h"

#include <algorithm>
#include <climits>
#include <ranges>
#include <set>

#include "core/batch/rule_table.h"
#include "core/ops/op_def.h"

namespace tenon::batching {
namespace {

// Each sample draws its own random numbers. A custom operator counts as random.
bool IsNondeterministic(const Node& node) {
  if (node.def->effects != Effects::kControl) return node.def->effects == Effects::kRandom;
  return std::ranges::any_of(node.bodies,
                             [](const auto& body) { return std::ranges::any_of(body->nodes, IsNondeterministic); });
}

std::vector<std::string> ListSymbols(const Tensor& tensor) {
  std::vector<std::string> names;
  for (const Dim& dim : tensor.shape.value_or(Shape())) names.append_range(dim.GetSymbolNames());
  return names;
}

// A tensor is ragged if its shape may differ between samples. It has no batched form, so its consumers must be in its
// producer's loop.
class Scheduler {
 public:
  Scheduler(const Graph& graph, std::span<const TensorId> batched_inputs)
      : graph_(graph),
        uses_(graph),
        batched_inputs_(batched_inputs),
        must_loop_(std::from_range, std::views::transform(graph.nodes, IsNondeterministic)),
        phases_(graph.nodes.size()),
        rules_(graph.nodes.size()) {}

  Schedule Run() {
    do {
      AssignPhases();
    } while (ExtendLoops());
    Schedule schedule = {.rules = std::move(rules_)};
    for (const auto& [id, phase] : std::views::enumerate(phases_)) {
      schedule.phases.resize(std::max<size_t>(schedule.phases.size(), phase + 1));
      schedule.phases[phase].push_back(static_cast<NodeId>(id));
    }
    return schedule;
  }

 private:
  void AssignPhases() {
    is_per_sample_.assign(graph_.tensors.size(), false);
    is_ragged_.assign(graph_.tensors.size(), false);
    shared_symbols_.clear();
    for (const TensorId id : batched_inputs_) is_per_sample_[id] = true;
    for (const TensorId id : graph_.inputs) shared_symbols_.insert_range(ListSymbols(graph_.tensors[id]));
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) AssignPhase(id);
  }

  // The earliest phase of its kind that follows its producers.
  void AssignPhase(NodeId id) {
    const Node& node = graph_.nodes[id];
    bool reads_samples = false;
    bool loops = must_loop_[id];
    int phase = 0;
    for (const TensorId input : node.inputs) {
      if (input == kNoTensor) continue;
      reads_samples |= is_per_sample_[input];
      loops |= is_ragged_[input];
      if (uses_.producer(input) != kNoNode) phase = std::max(phase, phases_[uses_.producer(input)]);
    }
    rules_[id] = reads_samples && !loops ? FindBatchingRule(graph_, node, is_per_sample_) : nullptr;
    loops |= reads_samples && !rules_[id];
    phases_[id] = IsLoopPhase(phase) == loops ? phase : phase + 1;

    const auto is_shared = [&](const std::string& symbol) { return shared_symbols_.contains(symbol); };
    for (const TensorId output : node.outputs) {
      const Tensor& tensor = graph_.tensors[output];
      if (!loops) shared_symbols_.insert_range(ListSymbols(tensor));
      is_per_sample_[output] = loops || (reads_samples && rules_[id] != BatchShape);
      is_ragged_[output] = loops && (!tensor.shape || !std::ranges::all_of(ListSymbols(tensor), is_shared));
    }
  }

  // Moves into a loop each node that delays a consumer of a ragged tensor past its producer's phase. Returns whether
  // any did.
  bool ExtendLoops() {
    bool has_extended = false;
    std::vector<int> max_phases(graph_.nodes.size(), INT_MAX);
    for (auto id = static_cast<NodeId>(graph_.nodes.size()); id-- > 0;) {
      auto computed_inputs = graph_.nodes[id].inputs | std::views::filter([&](TensorId input) {
                               return input != kNoTensor && uses_.producer(input) != kNoNode;
                             });
      for (const TensorId input : computed_inputs) {
        if (is_ragged_[input]) max_phases[id] = std::min(max_phases[id], phases_[uses_.producer(input)]);
      }
      if (phases_[id] <= max_phases[id]) continue;
      if (!IsLoopPhase(phases_[id])) must_loop_[id] = has_extended = true;
      for (const TensorId input : computed_inputs) {
        int& max_phase = max_phases[uses_.producer(input)];
        max_phase = std::min(max_phase, max_phases[id]);
      }
    }
    return has_extended;
  }

  const Graph& graph_;
  const Uses uses_;
  const std::span<const TensorId> batched_inputs_;
  // By node.
  std::vector<bool> must_loop_;
  std::vector<int> phases_;
  std::vector<BatchingRule> rules_;
  // By tensor.
  std::vector<bool> is_per_sample_;
  std::vector<bool> is_ragged_;
  std::set<std::string> shared_symbols_;  // Those that have one value for all samples.
};

}  // namespace

Schedule ScheduleNodes(const Graph& sample_graph, std::span<const TensorId> batched_inputs) {
  return Scheduler(sample_graph, batched_inputs).Run();
}

}  // namespace tenon::batching
