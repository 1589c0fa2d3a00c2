#include "tools/conform/harness/partition.h"

#include "core/backend/graph_view.h"
#include "core/base/copy.h"
#include "tools/conform/harness/progress_state.h"

namespace tenon::conform {
namespace {

struct SupportRecorder : TenonVerdicts {
  explicit SupportRecorder(size_t nodes)
      : TenonVerdicts{sizeof(TenonVerdicts), Accept, Decline},
        results(nodes, {.reason = "query returned no verdict for the node"}) {}

  static void Accept(TenonVerdicts* self, uint32_t node, uint32_t group) {
    static_cast<SupportRecorder*>(self)->Record(node, {true, group});
  }
  static void Decline(TenonVerdicts* self, uint32_t node, const char* reason) {
    static_cast<SupportRecorder*>(self)->Record(node, {.reason = reason ? reason : ""});
  }
  void Record(uint32_t node, NodeSupport support) {
    if (node >= results.size()) {
      error = fmt::format("query returned a verdict for node {}, but the graph has {} nodes", node, results.size());
    } else if (!support.accepted && support.reason.empty()) {
      error = fmt::format("query declined node {} without a reason", node);
    } else {
      results[node] = std::move(support);
    }
  }

  std::vector<NodeSupport> results;
  std::string error;
};

bool SplitsGroup(std::span<const uint32_t> groups, size_t position) {
  return std::ranges::any_of(groups.first(position), [&](uint32_t group) {
    return group != 0 && std::ranges::contains(groups.subspan(position), group);
  });
}

}  // namespace

std::vector<NodeSupport> Query(const Device& device, const PreparedTestGraph& test_graph, size_t offered_count,
                               GuardedConstants* persistent_constants) {
  SharedProgressState::GetCurrent().RecordGraph(test_graph.Describe());
  GraphView view(test_graph.graph, test_graph.region);
  SupportRecorder recorder(test_graph.region.nodes.size());
  for (size_t i = 0; i < std::min(offered_count, recorder.results.size()); ++i) view.Offer(i);
  GuardedConstants temporary_constants;
  GuardedArguments arguments("the graph passed to query", device.setup.host_mode);
  Call("query", device.table.query, device.handle,
       arguments.CopyGraph(view.raw(), persistent_constants ? *persistent_constants : temporary_constants), &recorder)
      .RequireSuccessOrDecline();
  if (!recorder.error.empty()) throw MakeRuleViolation(Rule::kVerdicts, "{}", recorder.error);
  return std::move(recorder.results);
}

Program::Program(const Partition& partition, const ReferenceEvaluation& evaluation, const std::vector<std::byte>* saved)
    : partition(partition), graph_("the partition", partition.device.setup.host_mode) {
  const Device& device = partition.device;
  const TenonGraph* graph = partition.CopyGraph(graph_, device.setup.takes_fixed_shapes ? &evaluation : nullptr);
  PackingScope scope(weights_, *graph, {});  // NOLINT(misc-const-correctness): the plugin calls it.
  if (!saved) {
    Call("compile", device.table.compile, device.handle, graph, &handle).RequireSuccessOrDecline();
    return;
  }
  const size_t size = AlignUp(saved->size() + kHostPadding, kHostAlignment);
  std::byte* bytes = saved_.emplace(size, "the saved program").bytes().last(size).data();
  CopyAll(*saved, bytes);
  saved_->SetWritable(false);
  const CallResult loaded = Call("load", device.cache->load, device.handle, graph, bytes, saved->size(), &handle);
  if (loaded.code == TENON_DEVICE_LOST) loaded.RequireSuccess();
  if (loaded.code != TENON_OK) throw MakeDeclinedOutcome(loaded.Describe());
}

Program::~Program() {
  CallWithoutResult("destroy_program", [&] { partition.device.table.destroy_program(handle); });
}

std::vector<std::byte> Program::Save() const {
  struct Writer : TenonWriter {
    std::vector<std::byte> bytes;
  };
  const auto append = [](TenonWriter* self, const void* from, size_t count) {
    std::copy_n(static_cast<const std::byte*>(from), count, std::back_inserter(static_cast<Writer*>(self)->bytes));
  };
  Writer writer = {{sizeof(TenonWriter), append}};
  Call("save", partition.device.cache->save, handle, &writer).RequireSuccessOrDecline();
  return std::move(writer.bytes);
}

Partition::Partition(const Device& device, const GraphSpec& spec)
    : device(device), test_graph(std::make_shared<const PreparedTestGraph>(spec)), region(test_graph->region) {
  if (region.nodes.empty()) throw MakeDeclinedOutcome("the host constant-folds this graph when its shapes are static");
  const std::vector<NodeSupport> results = Query(device, *test_graph, SIZE_MAX, &constants_);
  for (const NodeSupport& support : results) groups_.push_back(support.group);
  size_t best_first = 0;
  size_t best_count = 0;
  for (size_t first = 0; first < results.size(); ++first) {
    for (size_t last = first; CanSplitAt(first) && last < results.size() && results[last].accepted; ++last) {
      if (last - first >= best_count && CanSplitAt(last + 1))
        std::tie(best_first, best_count) = std::pair(first, last + 1 - first);
    }
  }
  if (best_count < std::min<size_t>(2, results.size())) {
    throw MakeDeclinedOutcome(std::ranges::find(results, false, &NodeSupport::accepted)->reason);
  }
  SelectNodes(best_first, best_count);
}

Partition::Partition(const Partition& whole, size_t first, size_t count)
    : device(whole.device), test_graph(whole.test_graph), region(whole.region), groups_(whole.groups_) {
  SelectNodes(first, count);
}

void Partition::SelectNodes(size_t first, size_t count) {
  if (count == region.nodes.size()) return;
  const auto slice = [&](const auto& list) { return std::vector(&list[first], &list[first] + count); };
  region = MakeRegion(test_graph->graph, Uses(test_graph->graph), slice(region.nodes));
  groups_ = slice(groups_);
  std::string computed;
  for (const NodeId id : region.nodes)
    computed += " " + test_graph->graph.tensors[test_graph->graph.nodes[id].outputs[0]].name;
  SharedProgressState::GetCurrent().RecordGraph(
      fmt::format("{}\nthe partition computes only{}", test_graph->Describe(), computed));
}

bool Partition::CanSplitAt(size_t position) const { return !SplitsGroup(groups_, position); }

TestVector Partition::MakeTestVector(const SymbolValues& symbol_values) const {
  return {*test_graph, region, symbol_values, test_graph->spec.seed + ++test_vector_count_, device.setup.precision};
}

std::shared_ptr<const Program> Partition::GetOrCompileProgram(const ReferenceEvaluation& evaluation) const {
  constexpr size_t kMaxCachedPrograms = 2;
  const std::vector<int64_t> key =
      device.setup.takes_fixed_shapes ? ComputeSizeKey(evaluation) : std::vector<int64_t>();
  const std::scoped_lock lock(mutex_);
  for (const auto& [cached_key, program] : programs_) {
    if (cached_key == key) return program;
  }
  if (programs_.size() == kMaxCachedPrograms) programs_.pop_front();
  return programs_.emplace_back(key, std::make_shared<const Program>(*this, evaluation)).second;
}

const TenonGraph* Partition::CopyGraph(GuardedArguments& arguments, const ReferenceEvaluation* evaluation) const {
  GraphView view(test_graph->graph, region);
  if (evaluation) view.Size(evaluation->sizes());
  const std::scoped_lock lock(mutex_);
  return arguments.CopyGraph(view.raw(), constants_);
}

std::vector<int64_t> Partition::ComputeSizeKey(const ReferenceEvaluation& evaluation) const {
  std::vector<int64_t> key;
  WriteSizeKey(region, evaluation.sizes(), key);
  return key;
}

}  // namespace tenon::conform
