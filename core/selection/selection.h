// Opens the accelerators that the app's options name.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/backend/accelerator.h"
#include "core/backend/events.h"
#include "core/ops/op_table.h"
#include "tenon/options.h"
#include "tenon/plugin_extensions.h"

namespace tenon {

// The cost model's inputs: a device's performance, and that of the CPU baseline.
struct CostParameters {
  TenonCostExtension device;
  TenonCostExtension cpu;
};

struct Candidate {
  enum class SelectionReason : uint8_t { kByName, kByAuto, kAsFallback };

  std::shared_ptr<Accelerator> accelerator;
  SelectionReason selection_reason = SelectionReason::kByName;
  std::optional<CostParameters>
      cost_parameters;  // If set, it gets only the nodes on which it is estimated to be faster.
};

// In order of preference, and always with `reference` among them. Adds their custom operators' rules to `operators`.
Result<std::vector<Candidate>> SelectAccelerators(const Options& options, OpTable& operators);

// Splits "opencl:1" into the plugin name and the device index.
std::pair<std::string, uint32_t> SplitDevice(const std::string& name);

}  // namespace tenon
