#include "core/selection/auto_selection.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/text.h"
#include "core/isolation/proxy.h"
#include "core/selection/device_probe.h"
#include "core/selection/lazy_accelerator.h"

namespace tenon {
namespace {

// Defaults for devices without the cost extension: a recent CPU core, and a modest discrete device.
TenonCostExtension GetDefaultCpuCost(size_t threads) {
  const auto cores = static_cast<double>(threads);
  return {.operations_per_second = 50e9 * cores, .bytes_per_second = 20e9 * std::sqrt(cores), .seconds_per_node = 5e-7};
}
constexpr TenonCostExtension kDefaultDeviceCost = {.operations_per_second = 1e12,
                                                   .bytes_per_second = 50e9,
                                                   .transfer_bytes_per_second = 5e9,
                                                   .seconds_per_node = 10e-6,
                                                   .seconds_per_partition = 100e-6};

bool IsValidCost(const TenonCostExtension& cost) {
  const double values[] = {cost.operations_per_second, cost.bytes_per_second, cost.transfer_bytes_per_second,
                           cost.seconds_per_node, cost.seconds_per_partition};
  return cost.operations_per_second > 0 && cost.bytes_per_second > 0 &&
         std::ranges::all_of(values, [](double value) { return std::isfinite(value) && value >= 0; });
}

struct DiscoveredDevice {
  // Non-CPU devices first, then specialized CPU plugins, then the baseline. Within each, by speed and then by name.
  auto GetSortKey() const {
    return std::tuple(is_baseline, is_cpu, cost ? -cost->operations_per_second : 0.0, accelerator->name());
  }

  std::shared_ptr<Accelerator> accelerator;
  bool is_cpu;
  bool is_baseline;  // Runs nearly every operator on the CPU. Other devices are compared with it.
  std::optional<TenonCostExtension> cost;
};

class DeviceEnumerator {
 public:
  DeviceEnumerator(const Options& options, OpTable& operators, const std::function<bool(std::string_view)>& is_listed)
      : options_(options), operators_(operators), is_listed_(is_listed) {}

  Result<std::vector<DiscoveredDevice>> Run() {
    for (const std::string& file : ListPluginFiles()) {
      ReportIfFailed(AddPlugin(file));
      TENON_TRY(option_status_);
    }
    std::ranges::sort(devices_, {}, &DiscoveredDevice::GetSortKey);
    return std::move(devices_);
  }

 private:
  Status AddPlugin(const std::string& file) {
    std::optional<Result<PluginDescription>> probed = FindCachedProbe(file);
    const PluginLibrary* library = nullptr;
    if (!probed && !options_.isolate) {
      TENON_ASSIGN(library, PluginLibrary::Load(file));
    }
    if (!probed && options_.isolate) probed = ProbeDevices(file, options_.isolation_deadline);
    if (!probed && (library->table.flags & TENON_PLUGIN_LOADS_DRIVERS) != 0) {
      probed = ProbeDevices(file, isolation::kProbeTimeout);
      if (!probed->ok()) CacheProbeFailure(file, probed->error());
    }
    TENON_ASSIGN(const PluginDescription plugin, probed ? *probed : DescribePlugin(*library, /*open_devices=*/false));
    if (!names_.insert(plugin.name).second) return {};  // Shadowed by a plugin earlier on the search path.
    AddDevices(file, plugin, /*is_probed=*/probed.has_value());
    return {};
  }

  void AddDevices(const std::string& file, const PluginDescription& plugin, bool is_probed) {
    // Only an open device can check options, so one that has any is not opened lazily.
    const bool has_options = options_.plugin_options.contains(plugin.name);
    bool has_device = false;
    std::vector<Error> errors;
    for (uint32_t index = 0; index < plugin.devices.size(); ++index) {
      const int32_t kind = plugin.devices[index].info.kind;
      // A CPU behind a driver, as OpenCL offers, is slower than native kernels.
      if (kind == TENON_DEVICE_SIMULATED || (kind == TENON_DEVICE_CPU && plugin.loads_drivers())) continue;
      Status added;
      if (!is_listed_(FormatAcceleratorName(plugin.name, index))) {
        added = is_probed && !has_options ? AddLazyDevice(file, plugin, index) : AddOpenedDevice(file, plugin, index);
      }
      has_device |= added.ok();
      if (!added.ok()) errors.push_back(added.error());
    }
    // An option may be valid for only one of the devices, as the handle of a context does.
    const auto option_error = std::ranges::find(errors, ErrorCode::kInvalidInput, &Error::code);
    if (has_options && !has_device && option_error != errors.end()) {
      option_status_ = *option_error;
      return;
    }
    for (const Error& error : errors) ReportIfFailed(error);
  }

  Status AddLazyDevice(const std::string& file, const PluginDescription& plugin, uint32_t index) {
    const DeviceDescription& device = plugin.devices[index];
    if (!device.error.empty()) return MakeInvalidInputError("{}", EscapeText(device.error));
    auto accelerator =
        std::make_shared<LazyAccelerator>(FormatAcceleratorName(plugin.name, index), file, index, device, options_);
    accelerator->DefineOperators(operators_);
    Add(std::move(accelerator), plugin, index, device.capabilities.cost);
    return {};
  }

  Status AddOpenedDevice(const std::string& file, const PluginDescription& plugin, uint32_t index) {
    TENON_ASSIGN(const PluginLibrary* library, PluginLibrary::Load(file, options_));
    TENON_ASSIGN(const OpenedAccelerator opened, OpenAccelerator(*library, index, options_, TENON_CONFIG_AUTOMATIC));
    DefineDeviceOperators(opened.capabilities.operators, opened.get_device, operators_);
    Add(opened.accelerator, plugin, index, opened.capabilities.cost);
    return {};
  }

  void Add(std::shared_ptr<Accelerator> accelerator, const PluginDescription& plugin, uint32_t index,
           std::optional<TenonCostExtension> cost) {
    const DeviceInfo& info = plugin.devices[index].info;
    const bool is_cpu = info.kind == TENON_DEVICE_CPU;
    const bool is_baseline = is_cpu && (info.flags & TENON_DEVICE_CPU_BASELINE) != 0;
    if (cost && !IsValidCost(*cost)) cost.reset();
    if (!cost && !is_cpu) cost = kDefaultDeviceCost;
    devices_.push_back({std::move(accelerator), is_cpu, is_baseline, cost});
  }

  // One broken plugin must not prevent `auto` from using the others.
  void ReportIfFailed(const Status& status) const {
    if (!status.ok()) ReportEvent(options_, {Event::Kind::kNote, "", status.error().message});
  }

  const Options& options_;
  OpTable& operators_;
  const std::function<bool(std::string_view)>& is_listed_;
  std::set<std::string> names_;
  std::vector<DiscoveredDevice> devices_;
  Status option_status_;
};

}  // namespace

Result<std::vector<Candidate>> SelectAutoCandidates(const Options& options, OpTable& operators,
                                                    const std::function<bool(std::string_view)>& is_listed) {
  TENON_ASSIGN(const std::vector<DiscoveredDevice> found, DeviceEnumerator(options, operators, is_listed).Run());
  const bool has_baseline_cost = !found.empty() && found.back().is_baseline && found.back().cost;
  const TenonCostExtension cpu =
      has_baseline_cost ? *found.back().cost : GetDefaultCpuCost(ThreadPool::GetShared(options.threads)->size());
  std::vector<Candidate> candidates;
  for (const DiscoveredDevice& each : found) {
    Candidate& candidate = candidates.emplace_back(Candidate{each.accelerator, Candidate::SelectionReason::kByAuto});
    if (each.cost && !each.is_baseline) candidate.cost_parameters = {*each.cost, cpu};
  }
  return candidates;
}

}  // namespace tenon
