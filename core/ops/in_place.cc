#include "core/ops/in_place.h"

#include <algorithm>
#include <string_view>

#include "core/ops/op_def.h"
#include "core/ops/op_table.h"

namespace tenon {
namespace {

// Outputs 0 to `output_count - 1` update the consecutive inputs from `first_input`.
struct UpdateOperator {
  std::string_view name;
  size_t first_input;
  size_t output_count;
};

constexpr UpdateOperator kUpdateOperators[] = {
    {"CONCATENATION", 0, 1},  {"DYNAMIC_UPDATE_SLICE", 0, 1},  {"odml.update_external_kv_cache", 0, 2},
    {"tenon.set_item", 0, 1}, {"tenon.update_kv_cache", 3, 2},
};

}  // namespace

TensorId FindUpdatedTensor(const Graph& graph, const Node& node, size_t output) {
  const auto* const update = std::ranges::find(kUpdateOperators, std::string_view(node.op), &UpdateOperator::name);
  if (update == std::end(kUpdateOperators) || output >= update->output_count) return kNoTensor;
  if (node.def != OpTable::Builtins().Find(node.op) || !SharesQuantization(graph, node)) return kNoTensor;
  return node.inputs[update->first_input + output];
}

TensorId FindUpdatedOrViewedTensor(const Graph& graph, const Node& node, size_t output) {
  const bool is_view = node.def->operand_conversion == OperandConversion::kView;
  return is_view ? node.inputs[0] : FindUpdatedTensor(graph, node, output);
}

bool AppendsAtEnd(const Node& concatenation, ExtentsView shape) {
  const int64_t axis = concatenation.attributes.Int("axis");
  return std::ranges::all_of(shape.first(axis < 0 ? axis + shape.size() : axis),
                             [](int64_t extent) { return extent == 1; });
}

}  // namespace tenon
