// The extensions that an open device has.
#pragma once

#include <string>
#include <vector>

#include "core/backend/plugin_description.h"

namespace tenon {

struct Extensions {
  void FindExtensions(const TenonPlugin& table, TenonDevice* device);
  std::vector<std::string> ListExtensionNames() const;
  DeviceCapabilities GetCapabilities() const;

  // Null where the device lacks one, or its table is incomplete.
  const TenonMemoryExtension* memory = nullptr;
  const TenonFenceExtension* fences = nullptr;
  const TenonCacheExtension* cache = nullptr;
  const TenonCostExtension* cost = nullptr;
  const TenonOperatorExtension* operators = nullptr;
  const TenonStateExtension* state = nullptr;
};

}  // namespace tenon
