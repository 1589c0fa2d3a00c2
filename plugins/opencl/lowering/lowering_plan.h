// What a partition needs at every size: its lowerings in order, their kernels, and its constants.
#pragma once

#include <set>

#include "lowering/table.h"

namespace tenon::opencl {

class LoweringPlan {
 public:
  explicit LoweringPlan(Graph partition);

  KernelSet kernels() const { return kernels_; }
  // The tensors that kernels read as they are. A packed filter is not among them.
  const std::set<int32_t>& constants() const { return constants_; }
  const PackedFilters& filters() const { return filters_; }

  LaunchList BuildLaunchList(Graph sized, const Tuning& tuning, uint64_t alignment, bool are_filters_finite) const;

 private:
  struct Step {
    const Lowering* lowering;
    plugin::NodeIndex index;
  };

  void Add(Graph partition, plugin::NodeIndex index);

  std::vector<Step> steps_;
  KernelSet kernels_;
  std::set<int32_t> constants_;
  PackedFilters filters_;
};

}  // namespace tenon::opencl
