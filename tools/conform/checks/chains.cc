// Partitions of several nodes, where plugins fuse operators and plan memory of their own.
#include "tools/conform/graphs/chains.h"

#include "tools/conform/checks/check_context.h"
#include "tools/conform/checks/operators.h"

namespace tenon::conform {
namespace {

constexpr int kNetworkCount = 40;

// The host may end a partition anywhere, except within a group.
void CheckSplitPartitions(CheckContext& check_context, const Case& each) {
  const Partition whole(check_context.device(), check_context.MakeGraphSpec(each));
  const size_t count = whole.region.nodes.size();
  bool was_split = false;
  for (size_t split_index = 1; split_index < count; ++split_index) {
    if (!whole.CanSplitAt(split_index)) continue;
    for (const auto& [first, length] : {std::pair{size_t{0}, split_index}, {split_index, count - split_index}}) {
      const Partition part(whole, first, length);
      was_split |= !CatchDeclined([&] { InstanceRunner(part).RunAt(kDefaultSize); });
    }
  }
  if (!was_split) throw MakeDeclinedOutcome("the plugin accepts these nodes only as one partition");
}

void CheckTwoSizes(CheckContext& check_context, const Case& each) {
  RunAtSizes(check_context.device(), check_context.MakeGraphSpec(each), std::span(kDefaultSizes).first(2));
}

void CheckRandomNetwork(CheckContext& check_context, const Encoding& encoding) {
  GraphSpec spec = check_context.MakeGraphSpec("", encoding);
  const std::string graph_text =
      MakeRandomNetwork(encoding, check_context.random, [&](const std::string& extended_text) {
        spec.graph_text = extended_text;
        return std::ranges::all_of(Query(check_context.device(), PreparedTestGraph(spec)), &NodeSupport::accepted);
      });
  if (graph_text.empty()) throw MakeDeclinedOutcome("the plugin accepts none of the operators used in random networks");
  spec.graph_text = graph_text;
  const std::array size_sequence = {MakeRandomSize(check_context.random), MakeRandomSize(check_context.random),
                                    MakeRandomSize(check_context.random)};
  RunAtSizes(check_context.device(), spec, size_sequence);
}

}  // namespace

void AddChainChecks(Checks& checks) {
  const auto is_float = [](const Case& each) { return each.encoding->name == "float32"; };
  AddCases(checks, "chain", Rule::kChains, GetPatternCases(), CheckDefaultSizes);
  AddCases(checks, "composite", Rule::kComposites, GetCompositeCases(), CheckDefaultSizes);
  for (const auto& [rule, cases] :
       {std::pair{Rule::kChains, GetPatternCases()}, {Rule::kComposites, GetCompositeCases()}}) {
    AddCases(checks, "static", rule, cases, CheckStaticGraph, is_float);
    AddCases(checks, "cut", rule, cases, CheckSplitPartitions, is_float);
  }
  AddCases(checks, "pair", Rule::kChains, GetPairCases(), CheckTwoSizes);
  AddCases(checks, "crowd", Rule::kChains, GetManyNodeCases(), CheckTwoSizes);
  for (const char* name : {"float32", "int8"}) {
    for (int i = 1; i <= kNetworkCount; ++i) {
      checks.push_back({fmt::format("network/{}/{}", name, i), Rule::kChains,
                        [name](CheckContext& check_context) { CheckRandomNetwork(check_context, GetEncoding(name)); }});
    }
  }
}

}  // namespace tenon::conform
