#include "tools/cli/text/plan_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/base/text.h"
#include "tools/cli/text/table.h"
#include "tools/cli/text/tensors.h"

namespace tenon::cli {
namespace {

using Partition = PlanInfo::Partition;

// Longer lists are grouped or truncated.
constexpr size_t kMaxPartitions = 16;
constexpr size_t kMaxItems = 6;

// Lists of items by key, in the order that the keys first appear.
template <class Item>
class Groups {
 public:
  void Add(const std::string& key, Item item) {
    const auto [entry, is_new] = indices_.try_emplace(key, groups_.size());
    if (is_new) groups_.emplace_back();
    groups_[entry->second].push_back(std::move(item));
  }
  auto begin() const { return groups_.begin(); }
  auto end() const { return groups_.end(); }

 private:
  std::map<std::string, size_t> indices_;
  std::vector<std::vector<Item>> groups_;
};

std::string FormatHeading(const Partition& partition) {
  return fmt::format("{}, {}{}{}, {}", partition.accelerator, partition.kind,
                     partition.stage > 0 ? fmt::format(", stage {}", partition.stage) : "",
                     partition.scope.empty() ? "" : ", in " + partition.scope,
                     FormatCount(partition.nodes.size(), "node"));
}

bool IsFused(const PlanInfo::Node& node) { return node.composite && node.composite->fused; }

std::string FormatSources(const PlanInfo::Node& node) { return fmt::format("{}", fmt::join(node.sources, "+")); }

std::string FormatRequirements(const BufferRequirements& requirements, DataType type) {
  std::string text = fmt::format("{} bytes, aligned to {}", requirements.bytes, requirements.alignment);
  if (requirements.padding > 0) text += fmt::format(", {} more readable", requirements.padding);
  int64_t count = 1;
  for (const int64_t size : requirements.shape) count *= size;
  if (requirements.bytes != BytesOf(type, count)) {
    text += ", strides " + FormatShape(std::vector<int64_t>(requirements.strides.begin(), requirements.strides.end()));
  }
  return requirements.accelerator.empty() ? text
                                          : fmt::format("{}, in the memory of {}", text, requirements.accelerator);
}

void AddPorts(Table& table, const PlanInfo& plan, const char* side, std::span<const PlanInfo::Port> ports,
              bool show_all) {
  const size_t max_count = show_all ? SIZE_MAX : kMaxItems;
  for (const PlanInfo::Port& port : ports.first(std::min(max_count, ports.size()))) {
    const TensorInfo& tensor = plan.tensors[port.tensor];
    const std::optional<BufferRequirements>& requirements = port.requirements;
    // Converters join the names of all the tensors that they have fused.
    const std::string name = show_all ? tensor.name : tensor.name.substr(0, tensor.name.find(';', 1));
    table.Add({side, name, std::string(NameOf(tensor.type)),
               requirements ? FormatShape(requirements->shape) : FormatShape(tensor),
               requirements ? FormatRequirements(*requirements, tensor.type) : "", port.copied ? "copied" : ""});
  }
  if (ports.size() > max_count) table.Add({side, fmt::format("and {} more", ports.size() - max_count)});
}

void PrintPartition(const PlanInfo& plan, size_t index, bool show_all) {
  const Partition& partition = plan.partitions[index];
  Table table;
  table.Add({"ops", SummarizeOperators(partition.nodes)});
  AddPorts(table, plan, "in", partition.inputs, show_all);
  AddPorts(table, plan, "out", partition.outputs, show_all);
  if (partition.scratch_bytes > 0) table.Add({"scratch", FormatCount(partition.scratch_bytes, "byte")});
  table.Print(fmt::format("Partition {}: {}", index, FormatHeading(partition)));
  if (!show_all) return;
  Table nodes;
  for (const PlanInfo::Node& node : partition.nodes) {
    std::vector<std::string> results;
    results.reserve(node.outputs.size());
    for (const int output : node.outputs) results.push_back(FormatShape(plan.tensors[output]));
    nodes.Add({"", FormatSources(node), node.op, Join(results),
               node.composite ? fmt::format("in {} {}", node.composite->name, node.composite->index) : ""});
  }
  nodes.Print("  nodes");
}

size_t CountCopies(const Partition& partition) {
  return std::ranges::count(partition.inputs, true, &PlanInfo::Port::copied) +
         std::ranges::count(partition.outputs, true, &PlanInfo::Port::copied);
}

void PrintGroupedPartitions(const PlanInfo& plan) {
  Groups<size_t> groups;
  for (size_t i = 0; i < plan.partitions.size(); ++i) {
    const Partition& partition = plan.partitions[i];
    groups.Add(partition.accelerator + partition.kind + SummarizeOperators(partition.nodes), i);
  }
  Table table;
  for (const std::vector<size_t>& group : groups) {
    const Partition& first = plan.partitions[group.front()];
    size_t copies = 0;
    for (const size_t index : group) copies += CountCopies(plan.partitions[index]);
    table.Add({fmt::format("{} like {}", group.size(), group.front()), first.accelerator, first.kind,
               copies > 0 ? FormatCount(copies, "copied buffer") : "", SummarizeOperators(first.nodes)});
  }
  table.Print("Partitions, with alike ones grouped (--all lists each)");
}

void PrintComposites(const PlanInfo& plan) {
  std::map<std::pair<std::string, std::string>, std::set<int>> groups;
  for (const Partition& partition : plan.partitions) {
    for (const PlanInfo::Node& node : partition.nodes) {
      if (!node.composite) continue;
      const std::string execution = (IsFused(node) ? "fused by " : "run node by node on ") + partition.accelerator;
      groups[{node.composite->name, execution}].insert(node.composite->index);
    }
  }
  Table table;
  for (const auto& [key, indices] : groups) table.Add({key.first, fmt::format("x{}", indices.size()), key.second});
  table.Print("Composites");
}

// Reasons that differ only in names and numbers are the same reason.
std::string NormalizeReason(std::string_view reason) {
  std::string normalized;
  bool in_quotes = false;
  for (const char c : reason) {
    if (c == '\'') in_quotes = !in_quotes;
    if (!in_quotes && (c < '0' || c > '9')) normalized += c;
  }
  return normalized;
}

// A row for each reason; or, with `show_all`, for each reason and operator. Each body numbers its nodes from 0.
void PrintReasons(const PlanInfo& plan, bool show_all) {
  struct DeclinedNode {
    const PlanInfo::Node* node;
    std::string scope;
    std::string reason;
  };
  Groups<DeclinedNode> groups;
  for (const Partition& partition : plan.partitions) {
    for (const PlanInfo::Node& node : partition.nodes) {
      for (const auto& [accelerator, reason] : node.declined) {
        groups.Add(partition.scope + accelerator + (show_all ? node.op + reason : NormalizeReason(reason)),
                   {&node, partition.scope, fmt::format("{}: {}", accelerator, reason)});
      }
    }
  }
  Table table;
  for (const std::vector<DeclinedNode>& group : groups) {
    std::vector<std::string> ops;
    std::vector<std::string> nodes;
    for (const DeclinedNode& declined : group) {
      if (!std::ranges::contains(ops, declined.node->op)) ops.push_back(declined.node->op);
      nodes.push_back(FormatSources(*declined.node));
    }
    const DeclinedNode& first = group.front();
    table.Add(
        {JoinAbridged(ops, 3),
         fmt::format("{} {}{}", nodes.size() == 1 ? "node" : "nodes", JoinAbridged(nodes, show_all ? SIZE_MAX : 3),
                     first.scope.empty() ? "" : " in " + first.scope),
         first.reason});
  }
  table.Print("Declined");
}

// The nodes that the option `batched` could not run on the whole batch. Those of nested bodies are left out.
void PrintSampleLoops(const PlanInfo& plan, bool show_all) {
  Groups<const Partition*> loops;
  for (const Partition& partition : plan.partitions) {
    const std::string& scope = partition.scope;
    if (scope.starts_with("tenon.for_each_sample") && !scope.contains(';')) loops.Add(scope, &partition);
  }
  Table table;
  for (const std::vector<const Partition*>& loop : loops) {
    std::vector<PlanInfo::Node> nodes;
    for (const Partition* partition : loop) nodes.append_range(partition->nodes);
    const std::vector<std::string> sources(std::from_range, std::views::transform(nodes, FormatSources));
    table.Add({SummarizeOperators(nodes), fmt::format("{} {}", nodes.size() == 1 ? "node" : "nodes",
                                                      JoinAbridged(sources, show_all ? SIZE_MAX : kMaxItems))});
  }
  table.Print("Run once for each sample");
}

void PrintDynamicDimensions(const PlanInfo& plan, bool show_all) {
  std::map<std::string, size_t> uses;
  Table tensors;
  for (const TensorInfo& tensor : plan.tensors) {
    const std::vector<std::string> symbols = FindSymbols(tensor, plan.symbols);
    for (const std::string& symbol : symbols) ++uses[symbol];
    if (show_all && !symbols.empty()) tensors.Add({tensor.name, FormatShape(tensor)});
  }
  Table table;
  size_t row_count = 0;
  for (const auto& [symbol, count] : uses) {
    if (!show_all && row_count++ == kMaxPartitions) {
      table.Add({fmt::format("and {} more", uses.size() - kMaxPartitions)});
      break;
    }
    table.Add({symbol, "in " + FormatCount(count, "tensor"), "from " + plan.symbols.at(symbol)});
  }
  table.Print("Dynamic dimensions");
  tensors.Print("Dynamic tensors");
}

}  // namespace

std::string SummarizeOperators(const std::vector<PlanInfo::Node>& nodes) {
  std::map<std::string, size_t> counts;
  std::set<int> fused_composites;
  for (const PlanInfo::Node& node : nodes) {
    if (!IsFused(node)) {
      ++counts[node.op];
    } else if (fused_composites.insert(node.composite->index).second) {
      ++counts[node.composite->name];
    }
  }
  std::vector<std::pair<std::string, size_t>> ranked(counts.begin(), counts.end());
  std::ranges::sort(
      ranked, [](const auto& a, const auto& b) { return std::tie(b.second, a.first) < std::tie(a.second, b.first); });
  std::vector<std::string> items;
  items.reserve(ranked.size());
  for (const auto& [op, count] : ranked) items.push_back(count == 1 ? op : fmt::format("{} x{}", op, count));
  return JoinAbridged(items, kMaxItems);
}

void PrintPlacement(const PlanInfo& plan, std::string_view heading) {
  Groups<const Partition*> groups;
  for (const Partition& partition : plan.partitions) groups.Add(partition.accelerator, &partition);
  Table table;
  for (const std::vector<const Partition*>& group : groups) {
    std::vector<PlanInfo::Node> nodes;
    for (const Partition* partition : group) nodes.append_range(partition->nodes);
    table.Add({group.front()->accelerator,
               FormatCount(nodes.size(), "node") + " in " + FormatCount(group.size(), "partition"),
               SummarizeOperators(nodes)});
  }
  if (plan.partitions.empty()) table.Add({"nothing is left to run"});
  table.Print(heading);
}

void PrintPlan(const PlanInfo& plan, bool show_all) {
  PrintPlacement(plan, "Placement");
  if (show_all || plan.partitions.size() <= kMaxPartitions) {
    for (size_t i = 0; i < plan.partitions.size(); ++i) PrintPartition(plan, i, show_all);
  } else {
    PrintGroupedPartitions(plan);
  }
  PrintComposites(plan);
  PrintReasons(plan, show_all);
  PrintSampleLoops(plan, show_all);
  PrintDynamicDimensions(plan, show_all);
}

}  // namespace tenon::cli
