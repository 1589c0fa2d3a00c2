#include "tools/conform/checks/check_context.h"

#include <future>

#include "core/base/copy.h"
#include "core/isolation/proxy.h"
#include "core/plugin/plugin_library.h"
#include "core/selection/selection.h"
#include "tools/conform/harness/progress_state.h"
#include "tools/conform/harness/resource_usage.h"

namespace tenon::conform {
namespace {

DeviceSetup LoadPlugin(const Settings& settings) {
  const auto [name, index] = SplitDevice(settings.plugin);
  if (name == "auto" || name == "reference") throw MakeRuleViolation(Rule::kTable, "'{}' is not a plugin", name);
  Options options;
  options.isolate = settings.isolate;
  std::optional<Result<const PluginLibrary*>> library;
  // This process is supervised, so a crash while loading is reported as a crash.
  CallWithoutResult(TENON_PLUGIN_ENTRY_NAME, [&, &name = name] {
    library =
        IsPluginPath(name) && !options.isolate ? PluginLibrary::LoadWithoutTrial(name) : FindPlugin(name, options);
  });
  if (!library->ok()) throw MakeRuleViolation(Rule::kTable, "{}", library->error().message);
  const TenonPlugin& table = (**library)->table;
  const std::vector<DeviceInfo> devices = ListDevices(table);
  if (index >= devices.size())
    throw MakeDeclinedOutcome(
        fmt::format("device index {} is out of range: the plugin lists {} devices", index, devices.size()));
  SharedProgressState::GetCurrent().plugin_address = reinterpret_cast<uintptr_t>(table.run);
  SharedProgressState::GetCurrent().device.Set(
      fmt::format("{} {}, on {}", table.name, table.version, devices[index].name));
  DeviceSetup setup = {&table, index, (devices[index].flags & TENON_DEVICE_FIXED_SHAPES) != 0, settings.precision,
                       settings.options};
  // The supervisor enforces --timeout, so the proxy's timeout must be longer.
  if (settings.isolate) setup.options[isolation::kTimeoutOption] = std::to_string(settings.timeout_seconds * 5000);
  return setup;
}

GraphSpec ApplySizeAdjustment(GraphSpec spec, const SizeAdjustment& adjustment, bool is_static) {
  spec.adjustment = adjustment;
  if (is_static) spec.fixed = adjustment.Apply(kDefaultSize);
  return spec;
}

int64_t GetMaxElementCount(const PreparedTestGraph& test_graph, const SymbolValues& symbol_values) {
  const ReferenceEvaluation evaluation(test_graph, symbol_values, std::nullopt);
  if (!evaluation.sized().ok()) return -1;
  int64_t max_element_count = 0;
  for (const TensorId id : test_graph.region.tensors) {
    if (!test_graph.graph.tensors[id].is_constant())
      max_element_count = std::max(max_element_count, evaluation.GetView(id).count());
  }
  return max_element_count;
}

}  // namespace

void CheckContext::BeginCheck(std::string_view id) {
  random = Random(settings.seed, id);
  GuardedPages::RecycleAddresses();
}

const DeviceSetup& CheckContext::setup() {
  if (!setup_) setup_ = LoadPlugin(settings);
  return *setup_;
}

const Device& CheckContext::GetOrOpenDevice(const std::string& name, const std::function<void(DeviceSetup&)>& adjust) {
  std::optional<Device>& device = devices_[name];
  if (device) return *device;
  DeviceSetup adjusted = setup();
  adjust(adjusted);
  return device.emplace(std::move(adjusted));
}

GraphSpec CheckContext::MakeGraphSpec(const std::string& graph_text, const Encoding& encoding) {
  return {graph_text,       &encoding, std::nullopt, random.Next(), settings.precision == Precision::kReduced,
          random.NextBool()};
}

const CheckContext::SupportResult& CheckContext::QuerySupport(const Case& each, bool is_static) {
  const auto cached = support_cache_.find({&each, is_static});
  if (cached != support_cache_.end()) return cached->second;
  SupportResult support;
  for (const SizeAdjustment& adjustment : {SizeAdjustment(), SizeAdjustment{.limits_batch_to_one = true},
                                           SizeAdjustment{.limits_batch_to_one = true, .multiple = 8}}) {
    // Uses the suite's seed: the result is cached, and must not depend on which check computed it.
    const GraphSpec spec =
        ApplySizeAdjustment({each.graph_text, each.encoding, std::nullopt, settings.seed}, adjustment, is_static);
    std::optional<Partition> partition;
    const auto try_default_size = [&] {
      InstanceRunner(partition.emplace(device(), spec)).Resize(partition->MakeTestVector(kDefaultSize));
    };
    support = {CatchDeclined(try_default_size), adjustment};
    if (!support.unsupported_reason || !partition) break;
  }
  return support_cache_[{&each, is_static}] = support;
}

GraphSpec CheckContext::SelectGraph(const CaseGroup& group) {
  const size_t start = group.is_ordered ? 0 : random.NextBelow(group.cases.size());
  for (const auto& [is_static, min_symbol_count] : {std::pair{false, 2}, {false, 1}, {true, 0}}) {
    for (size_t i = 0; i < group.cases.size(); ++i) {
      const Case& each = *group.cases[(start + i) % group.cases.size()];
      if (std::ssize(ListSymbols(each.graph_text)) < min_symbol_count) continue;
      const SupportResult& support = QuerySupport(each, is_static);
      if (!support.unsupported_reason) return ApplySizeAdjustment(MakeGraphSpec(each), support.adjustment, is_static);
    }
  }
  throw MakeDeclinedOutcome(*QuerySupport(*group.cases[0], true).unsupported_reason);
}

std::vector<std::byte> CheckContext::RestartInNewProcess(const std::function<std::vector<std::byte>()>& make_payload) {
  SharedProgressState& progress = SharedProgressState::GetCurrent();
  if (progress.is_restarted)
    return {progress.restart_payload.begin(), progress.restart_payload.begin() + progress.restart_payload_size};
  const std::vector<std::byte> bytes = make_payload ? make_payload() : std::vector<std::byte>();
  if (bytes.size() > progress.restart_payload.size())
    throw MakeDeclinedOutcome(fmt::format("the saved program has {} bytes, but the suite's limit is {}", bytes.size(),
                                          progress.restart_payload.size()));
  progress.restart_payload_size = CopyAll(bytes, progress.restart_payload.begin()) - progress.restart_payload.begin();
  throw RestartRequest();
}

void CheckContext::RequireMemoryLimit() const {
  if (settings.isolate || !ScopedMemoryLimit::IsSupported()) throw MakeDeclinedOutcome(kMemoryLimitUnavailable);
}

SymbolValues FindSizeForElementCount(const PreparedTestGraph& test_graph, int64_t element_count,
                                     std::string_view symbols, int64_t max_extent) {
  const std::string present = ListSymbols(test_graph.spec.graph_text);
  SymbolValues symbol_values = symbols.size() > 1 ? SymbolValues{1, 2, 3} : SymbolValues();
  if (test_graph.spec.fixed || present.find_first_of(symbols) == std::string::npos) return symbol_values;
  // Models mostly have a small batch, so `n` grows only if it is the only symbol.
  if (symbols.size() > 1 && present != "n") symbols.remove_prefix(1);
  for (int64_t max_element_count = 0; max_element_count < element_count;) {
    SymbolValues larger = symbol_values;
    for (const char symbol : symbols) {
      int64_t& value = larger.*SymbolValues::GetMemberPointer(symbol);
      value = std::min(max_extent, value + value / 4 + 2);
    }
    max_element_count = GetMaxElementCount(test_graph, larger);
    if (max_element_count < 0 || larger == symbol_values) break;
    symbol_values = larger;
  }
  return symbol_values;
}

void RunOnThreads(std::initializer_list<std::function<void()>> tasks) {
  std::vector<std::future<std::optional<std::string>>> futures;
  for (const std::function<void()>& task : tasks)
    futures.push_back(std::async(std::launch::async, [&] { return CatchDeclined(task); }));
  std::optional<std::string> unsupported_reason;
  for (auto& future : futures) {
    if (auto reason = future.get()) unsupported_reason = std::move(reason);
  }
  if (unsupported_reason) throw MakeDeclinedOutcome(*unsupported_reason);
}

}  // namespace tenon::conform
