#include "core/options/check_options.h"

#include <algorithm>

#include "core/base/text.h"

namespace tenon {

Status CheckExcludedNodes(const Options& options, const ModelFile& file) {
  size_t max_node_count = 0;
  for (const auto& subgraph : file.subgraphs) max_node_count = std::max(max_node_count, subgraph->nodes.size());
  for (const int node : options.excluded_nodes) {
    if (node >= 0 && static_cast<size_t>(node) < max_node_count) continue;
    return MakeInvalidInputError(
        "node {} cannot be excluded: the model's nodes are numbered from 0 and below {}, as a plan shows", node,
        max_node_count);
  }
  return {};
}

void ReportUnknownOperators(const Options& options, const OpTable& custom) {
  for (const std::string& name : options.excluded_operators) {
    if (OpTable::Builtins().Find(name) || custom.Find(name)) continue;
    ReportEvent(options, {.kind = Event::Kind::kNote,
                          .message = fmt::format(
                              "excluding {} does nothing: Tenon has no such operator. Spell it as a plan does, "
                              "such as CONV_2D.",
                              QuoteText(name))});
  }
}

}  // namespace tenon
