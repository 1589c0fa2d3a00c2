#include "core/selection/selection.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "core/plugin/open_accelerator.h"
#include "core/reference/reference.h"
#include "core/selection/auto_selection.h"
#include "core/selection/plugin_options.h"

namespace tenon {
namespace {

using SelectionReason = Candidate::SelectionReason;

class AcceleratorSelector {
 public:
  AcceleratorSelector(const Options& options, OpTable& operators) : options_(options), operators_(operators) {}

  Result<std::vector<Candidate>> Select() {
    if (options_.isolation_deadline.count() <= 0) {
      return MakeInvalidInputError("isolation_deadline is {} ms, but must be at least 1",
                                   options_.isolation_deadline.count());
    }
    if (options_.accelerators.empty()) TENON_TRY(AddAutomatic());
    for (const std::string& name : options_.accelerators) TENON_TRY(AddNamed(name));
    AddReference(SelectionReason::kAsFallback);
    for (const auto& [plugin, plugin_options] : options_.plugin_options) {
      if (!named_plugins_.contains(plugin) && !HasDeviceFromPlugin(plugin))
        TENON_TRY(CheckUnusedPluginOptions(plugin, options_));
    }
    return std::move(candidates_);
  }

 private:
  Status AddNamed(const std::string& name) {
    if (name == "auto") {
      TENON_TRY(AddAutomatic());
    } else if (name == kReferenceName) {
      AddReference(SelectionReason::kByName);
    } else {
      const auto [plugin, device] = SplitDevice(name);
      const Result<const PluginLibrary*> library = FindPlugin(plugin, options_);
      if (!library.ok() && library.error().code != ErrorCode::kDeviceLost) return library.error();
      if (library.ok()) named_plugins_.insert((*library)->table.name);
      const Status added = library.ok() ? AddDevice(**library, device) : library.error();
      // An app ships one list for all machines, so a device that this one lacks is not an error.
      if (!added.ok() && (options_.strict || added.error().code == ErrorCode::kInvalidInput)) return added;
      if (!added.ok()) ReportEvent(options_, {Event::Kind::kFallback, name, added.error().message});
    }
    return {};
  }

  Status AddAutomatic() {
    const auto is_listed = [this](std::string_view name) { return HasAccelerator(name); };
    TENON_ASSIGN(const std::vector<Candidate> automatic, SelectAutoCandidates(options_, operators_, is_listed));
    candidates_.append_range(automatic);
    AddReference(SelectionReason::kByAuto);
    return {};
  }

  Status AddDevice(const PluginLibrary& library, uint32_t index) {
    if (HasAccelerator(FormatAcceleratorName(library.table.name, index))) return {};
    TENON_ASSIGN(const OpenedAccelerator opened, OpenAccelerator(library, index, options_));
    DefineDeviceOperators(opened.capabilities.operators, opened.get_device, operators_);
    candidates_.push_back({opened.accelerator, SelectionReason::kByName});
    return {};
  }

  void AddReference(SelectionReason selection_reason) {
    if (!HasAccelerator(kReferenceName))
      candidates_.push_back({MakeReference(ThreadPool::GetShared(options_.threads)), selection_reason});
  }

  bool HasAccelerator(std::string_view name) const {
    return std::ranges::any_of(candidates_, [&](const Candidate& each) { return each.accelerator->name() == name; });
  }

  bool HasDeviceFromPlugin(std::string_view plugin) const {
    const auto get_plugin_name = [](const Candidate& each) { return SplitDevice(each.accelerator->name()).first; };
    return plugin != kReferenceName && std::ranges::contains(candidates_, plugin, get_plugin_name);
  }

  const Options& options_;
  OpTable& operators_;
  std::vector<Candidate> candidates_;
  std::set<std::string> named_plugins_;  // Even those whose device failed to open.
};

}  // namespace

Result<std::vector<Candidate>> SelectAccelerators(const Options& options, OpTable& operators) {
  return AcceleratorSelector(options, operators).Select();
}

std::pair<std::string, uint32_t> SplitDevice(const std::string& name) {
  const size_t colon = name.rfind(':');
  if (colon == std::string::npos) return {name, 0};
  uint32_t device = 0;
  const auto [end, error] = std::from_chars(&name[colon + 1], name.data() + name.size(), device);
  if (error != std::errc() || end != name.data() + name.size()) return {name, 0};
  return {name.substr(0, colon), device};
}

}  // namespace tenon
