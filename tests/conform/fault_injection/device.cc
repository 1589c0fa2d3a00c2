// The entry point and the device: node support and compilation.
#include <cstdio>
#include <cstring>
#include <map>

#include "objects.h"
#include "switches.h"

namespace fault_injection {
namespace {

std::vector<float> DequantizeConstant(Tensor constant) {
  std::vector<float> floats(constant.count());
  TenonTensor raw = constant.raw();
  if (IsEnabled("uses-first-scale")) raw.scale_count = std::min(raw.scale_count, 1U);
  tenon::plugin::host->expand(&raw, floats.data());
  if (IsEnabled("packs-weights-in-place")) *static_cast<volatile char*>(const_cast<void*>(raw.data)) = 0;
  if (IsEnabled("needs-aligned-constants") && reinterpret_cast<uintptr_t>(raw.data) % 16 != 0) floats[0] += 1;
  return floats;
}

// Some injected faults return cached weights of a different constant.
std::vector<float> GetWeights(Tensor constant) {
  static std::map<std::string, std::vector<float>> seen;
  if (IsEnabled("caches-weights-by-name"))
    return seen.try_emplace(std::string(constant.name()), DequantizeConstant(constant)).first->second;
  if (!IsEnabled("caches-weights-by-address")) return DequantizeConstant(constant);
  return seen
      .try_emplace(std::to_string(reinterpret_cast<uintptr_t>(constant.raw().data)), DequantizeConstant(constant))
      .first->second;
}

TenonCode RunWithInvalidError(TenonInstance* /*instance*/, const TenonIo* /*io*/, TenonMessage* error) {
  if (IsEnabled("throws")) throw std::runtime_error("this must not cross the ABI");
  if (IsEnabled("overflows-message")) std::memset(reinterpret_cast<char*>(error + 1), 'x', 8);
  return IsEnabled("invalid-error-code") ? -1 : TENON_FAILED;
}

}  // namespace

std::vector<tenon::plugin::DeviceInfo> Device::List() {
  static int calls = 0;
  return {{.name = "Fault injection",
           .driver = IsEnabled("changes-driver") ? std::to_string(++calls) : "1",
           .kind = TENON_DEVICE_SIMULATED,
           .flags = IsEnabled("fixed-shapes") ? uint32_t{TENON_DEVICE_FIXED_SHAPES} : 0}};
}

Device::Device(uint32_t /*index*/, const TenonDeviceConfig& config) : threads(*config.threads) {
  LeakIf("leaks-devices");
  if (IsEnabled("prints-to-stdout")) std::puts("opening the device"), std::fflush(stdout);
  if (IsEnabled("needs-exact-struct-size") && config.struct_size != sizeof config)
    throw Failure(TENON_FAILED, "unknown struct_size");
  if (config.option_count > 0 && !IsEnabled("ignores-options"))
    throw Failure(TENON_INVALID_INPUT, "the plugin takes no options");
  if (IsEnabled("lacks-exact") && config.precision == TENON_PRECISION_EXACT)
    throw Failure(TENON_UNSUPPORTED, "exact precision is not supported");
}

void Device::Query(Graph graph, tenon::plugin::Verdicts verdicts) {
  static int calls = 0;
  if (IsEnabled("answers-out-of-range")) verdicts.Accept(graph.node_count());
  if (IsEnabled("declines-everything") || (IsEnabled("inconsistent-verdicts") && ++calls > 3)) return;
  for (uint32_t i = 0; i < graph.node_count(); ++i) {
    const tenon::plugin::Node node = graph.node(i);
    if (!node.is_offered() || (IsEnabled("static-only") && !node.is_static())) continue;
    if (const std::optional<std::string> unsupported_reason = GetUnsupportedReason(node)) {
      verdicts.Decline(i, IsEnabled("declines-without-reason") ? "" : *unsupported_reason);
    } else {
      verdicts.Accept(i, IsEnabled("groups-pairs") ? i / 2 + 1 : 0);
    }
  }
}

std::unique_ptr<tenon::plugin::Program> Device::Compile(Graph partition) {
  LeakIf("leaks-programs");
  if (IsEnabled("refuses-to-compile")) throw Failure(TENON_UNSUPPORTED, "the partition is not supported");
  Weights weights(partition.tensor_count());
  for (int32_t id = 0; id < std::ssize(weights); ++id) {
    if (partition.tensor(id).is_constant()) weights[id] = GetWeights(partition.tensor(id));
  }
  return std::make_unique<Program>(partition, std::move(weights), threads);
}

}  // namespace fault_injection

extern "C" const TenonPlugin* tenon_plugin_entry(const TenonHost* host) {
  using fault_injection::IsEnabled;
  if (IsEnabled("crashes-on-loading")) std::abort();
  if (IsEnabled("crashes-at-exit")) std::atexit(std::abort);
  static TenonPlugin table = *tenon::plugin::Export<fault_injection::Device>(host, "fault_injection", "1");
  if (IsEnabled("throws-from-lookup")) table.find_extension = [](TenonDevice*, const char*) -> const void* { throw 1; };
  if (IsEnabled("lacks-run")) table.run = nullptr;
  if (IsEnabled("throws") || IsEnabled("overflows-message") || IsEnabled("invalid-error-code") ||
      IsEnabled("gives-no-reason"))
    table.run = fault_injection::RunWithInvalidError;
  return &table;
}
