// A compiled partition: its kernels are built, and its constants are on the device.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "driver/allocator.h"
#include "lowering/lowering_plan.h"
#include "tenon/plugin.hpp"

namespace tenon::opencl {

class Program : public plugin::Program {
 public:
  // `saved` is what Save wrote for this partition, or else empty.
  Program(Graph partition, KernelLibrary& library, Allocator& allocator, std::span<const std::byte> saved = {});

  std::unique_ptr<plugin::Instance> Instantiate(plugin::Context& context) override;
  // Writes the binaries of its kernels.
  void Save(TenonWriter& writer) const;

  LaunchList BuildLaunchList(Graph sized) const {
    return plan_.BuildLaunchList(sized, library_.tuning(), allocator_.alignment(), are_filters_finite_);
  }
  cl_mem constant(int32_t tensor) const { return constants_.at(tensor).get(); }
  cl_mem packed(int32_t filter) const { return packed_[filter].get(); }

 private:
  void LoadBinaries(std::span<const std::byte> saved);
  Allocator::Memory Upload(const Queue& queue, Tensor constant);
  Allocator::Memory Pack(Queue& queue, const Filter& filter, Tensor constant);

  KernelLibrary& library_;
  Allocator& allocator_;
  LoweringPlan plan_;
  bool are_filters_finite_ = true;  // Of all the constants that have the rank of a convolution filter.
  std::map<int32_t, Allocator::Memory> constants_;
  std::vector<Allocator::Memory> packed_;
};

}  // namespace tenon::opencl
