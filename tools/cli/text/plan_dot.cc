#include "tools/cli/text/plan_dot.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tools/cli/text/plan_text.h"
#include "tools/cli/text/table.h"
#include "tools/cli/text/tensors.h"

namespace tenon::cli {
namespace {

// More than this is slow to lay out, and too much to read.
constexpr size_t kMaxNodes = 200;

// Graphviz gives a meaning to backslashes and to HTML entities in a label.
std::string FormatLabel(std::initializer_list<std::string_view> lines) {
  constexpr size_t kMaxLineLength = 200;
  std::string label;
  for (const std::string_view line : lines) {
    if (line.empty()) continue;
    if (!label.empty()) label += "\\n";
    for (const char c : EscapeForTerminal(line.substr(0, kMaxLineLength))) {
      if (c == '"' || c == '\\') label += '\\';
      label += c;
      if (c == '&') label += "amp;";
    }
  }
  return "label=\"" + label + "\"";
}

class DotWriter {
 public:
  DotWriter(const PlanInfo& plan, bool every_node) : plan_(plan), every_node_(every_node) {}

  void DrawPartition(size_t index) {
    const PlanInfo::Partition& partition = plan_.partitions[index];
    const std::string title = partition.accelerator + ", " + partition.kind;
    const char* colour = GetColour(partition.accelerator);
    if (every_node_) {
      fmt::print("  subgraph cluster_{} {{\n  {}; labeljust=l; style=rounded; color=gray60;\n", index,
                 FormatLabel({title, partition.scope}));
    } else {
      fmt::print("  p{} [{}, fillcolor=\"{}\"];\n", index,
                 FormatLabel({title, partition.scope, SummarizeOperators(partition.nodes)}), colour);
    }
    for (size_t i = 0; i < partition.nodes.size(); ++i) {
      const PlanInfo::Node& node = partition.nodes[i];
      const std::string box =
          every_node_ ? DrawNode(node, fmt::format("p{}n{}", index, i), colour) : fmt::format("p{}", index);
      for (const int tensor : node.inputs) readers_.emplace(tensor, box);
      for (const int tensor : node.outputs) {
        writers_[tensor] = box;
        if (partition.scope.empty()) results_[plan_.tensors[tensor].index] = tensor;
      }
    }
    if (every_node_) fmt::print("  }}\n");
  }

  void DrawOutput(const TensorInfo& output, size_t position) {
    const auto result = results_.find(output.index);
    if (result == results_.end()) return;
    readers_.emplace(result->second, DrawTerminal(fmt::format("output{}", position), output.name));
  }

  void DrawEdges(const Interface& interface) {
    for (const auto& [index, reader] : readers_) {
      const TensorInfo& tensor = plan_.tensors[index];
      if (!writers_.contains(index))
        writers_[index] = DrawTerminal(fmt::format("t{}", index), GetInputName(tensor, interface));
      if (writers_[index] != reader)
        fmt::print("  {} -> {} [{}];\n", writers_[index], reader, FormatLabel({" " + FormatShape(tensor)}));
    }
  }

 private:
  // Returns the node's box. The nodes of a fused composite share that of the first.
  std::string DrawNode(const PlanInfo::Node& node, std::string box, const char* colour) {
    std::string label = FormatLabel({node.op, node.composite ? "in " + node.composite->name : ""});
    if (node.composite && node.composite->fused) {
      const auto [first, is_new] = composite_boxes_.try_emplace(node.composite->index, box);
      if (!is_new) return first->second;
      label = FormatLabel({node.composite->name});
    }
    fmt::print("  {} [{}, fillcolor=\"{}\"];\n", box, label, colour);
    return box;
  }

  static std::string DrawTerminal(std::string box, std::string_view name) {
    fmt::print("  {} [{}, shape=ellipse, fillcolor=white];\n", box, FormatLabel({name}));
    return box;
  }

  // A signature calls "serving_default_image:0" just "image".
  static std::string GetInputName(const TensorInfo& tensor, const Interface& interface) {
    const auto input = std::ranges::find(interface.inputs, tensor.index, &TensorInfo::index);
    const bool is_input = input != interface.inputs.end() && tensor.name.contains(input->name);
    return is_input ? input->name : tensor.name;
  }

  const char* GetColour(const std::string& accelerator) {
    constexpr const char* kColours[] = {"#a6cee3", "#b2df8a", "#cab2d6", "#fb9a99", "#ffff99", "#8dd3c7"};
    if (accelerator == "reference") return "#fdbf6f";
    if (accelerator == "core") return "#d9d9d9";
    return colours_.try_emplace(accelerator, kColours[colours_.size() % std::size(kColours)]).first->second;
  }

  const PlanInfo& plan_;
  bool every_node_;
  std::map<std::string, const char*> colours_;
  std::map<int, std::string> composite_boxes_;
  std::map<int, std::string> writers_;             // The box that makes each tensor.
  std::set<std::pair<int, std::string>> readers_;  // Each tensor, with a box that reads it.
  std::map<int, int> results_;                     // From the main graph's numbering of tensors to the plan's.
};

}  // namespace

void PrintDot(const PlanInfo& plan, const Interface& interface, bool every_node) {
  size_t nodes = 0;
  for (const PlanInfo::Partition& partition : plan.partitions) nodes += partition.nodes.size();
  fmt::print(
      "digraph plan {{\n"
      "  graph [fontname=Helvetica, fontsize=10, ranksep=0.25];\n"
      "  node [fontname=Helvetica, fontsize=11, shape=box, style=filled, height=0.3];\n"
      "  edge [fontname=Helvetica, fontsize=10];\n");
  DotWriter writer(plan, every_node || nodes <= kMaxNodes);
  for (size_t i = 0; i < plan.partitions.size(); ++i) writer.DrawPartition(i);
  for (size_t i = 0; i < interface.outputs.size(); ++i) writer.DrawOutput(interface.outputs[i], i);
  writer.DrawEdges(interface);
  fmt::print("}}\n");
}

}  // namespace tenon::cli
