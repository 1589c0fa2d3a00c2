#include "tenon/json.h"

#include <nlohmann/json.hpp>

namespace tenon {
namespace {

using Json = nlohmann::ordered_json;

// Declared ahead, for the two templates.
Json Encode(const Dimension& dimension);
Json Encode(const Quantization& quantization);
Json Encode(const TensorInfo& tensor);
Json Encode(const BufferRequirements& requirements);
Json Encode(const PlanInfo::Composite& composite);
Json Encode(const PlanInfo::Node& node);
Json Encode(const PlanInfo::Port& port);
Json Encode(const PlanInfo::Partition& partition);
Json Encode(const PluginInfo::Device& device);
Json Encode(const PluginInfo& plugin);
Json Encode(const Tuning::Candidate& candidate);
Json Encode(size_t number) { return number; }

template <class T>
Json Encode(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(Encode(item));
  return list;
}

template <class T>
Json Encode(const std::optional<T>& item) {
  return item ? Encode(*item) : Json();
}

Json Encode(const Dimension& dimension) {
  return dimension.size >= 0 ? Json(dimension.size) : Json(dimension.expression);
}

Json Encode(const Quantization& quantization) {
  return {{"scales", quantization.scales},
          {"zero_points", quantization.zero_points},
          {"axis", quantization.axis},
          {"block_size", quantization.block_size}};
}

Json Encode(const TensorInfo& tensor) {
  return {{"name", tensor.name},           {"dtype", NameOf(tensor.type)},
          {"shape", Encode(tensor.shape)}, {"bytes", Encode(tensor.bytes)},
          {"index", tensor.index},         {"quantization", Encode(tensor.quantization)}};
}

Json Encode(const BufferRequirements& requirements) {
  return {{"shape", requirements.shape},
          {"bytes", requirements.bytes},
          {"alignment", requirements.alignment},
          {"padding", requirements.padding},
          {"strides", requirements.strides},
          {"memory", requirements.accelerator.empty() ? "host" : requirements.accelerator},
          {"memory_kind", requirements.memory_kind}};
}

Json Encode(const PlanInfo::Composite& composite) {
  return {{"index", composite.index}, {"name", composite.name}, {"fused", composite.fused}};
}

Json Encode(const PlanInfo::Node& node) {
  return {{"op", node.op},           {"source", node.sources},    {"inputs", node.inputs},
          {"outputs", node.outputs}, {"declined", node.declined}, {"composite", Encode(node.composite)}};
}

Json Encode(const PlanInfo::Port& port) {
  return {{"tensor", port.tensor}, {"requirements", Encode(port.requirements)}, {"copied", port.copied}};
}

Json Encode(const PlanInfo::Partition& partition) {
  return {{"accelerator", partition.accelerator},
          {"kind", partition.kind},
          {"scope", partition.scope},
          {"stage", partition.stage},
          {"nodes", Encode(partition.nodes)},
          {"inputs", Encode(partition.inputs)},
          {"outputs", Encode(partition.outputs)},
          {"scratch_bytes", partition.scratch_bytes},
          {"resizes", partition.resizes},
          {"runs", partition.runs}};
}

Json Encode(const PluginInfo::Device& device) {
  return {{"accelerator", device.accelerator},
          {"name", device.name},
          {"driver", device.driver},
          {"kind", device.kind},
          {"fixed_shapes", device.fixed_shapes},
          {"extensions", device.extensions}};
}

Json Encode(const PluginInfo& plugin) {
  return {{"name", plugin.name},
          {"version", plugin.version},
          {"path", plugin.path},
          {"devices", Encode(plugin.devices)},
          {"error", plugin.error.empty() ? Json() : Json(plugin.error)}};
}

Json Encode(const Tuning::Candidate& candidate) {
  return {{"accelerators", candidate.accelerators},
          {"ms", candidate.milliseconds ? Json(*candidate.milliseconds) : Json()},
          {"verdict", candidate.verdict}};
}

std::string Dump(const Json& json) { return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace); }

}  // namespace

std::string ToJson(const Interface& interface) {
  return Dump(
      {{"inputs", Encode(interface.inputs)}, {"outputs", Encode(interface.outputs)}, {"symbols", interface.symbols}});
}

std::string ToJson(const PlanInfo& plan) {
  return Dump({{"partitions", Encode(plan.partitions)}, {"tensors", Encode(plan.tensors)}, {"symbols", plan.symbols}});
}

std::string ToJson(const std::vector<PluginInfo>& plugins) { return Dump(Encode(plugins)); }

std::string ToJson(const Tuning& tuning) {
  return Dump({{"candidates", Encode(tuning.candidates)}, {"chosen", tuning.candidates[tuning.chosen].accelerators}});
}

}  // namespace tenon
