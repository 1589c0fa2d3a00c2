// One or more GEMMs, each consumed only by the next. Their sizes decide which are fused by a FusedConvolutionTiler, so
// the intermediate tensors are in this step's scratch.
#pragma once

#include "highway/steps/fused_convolution_tiler.h"

namespace tenon::xnnpack {

using ChainPlan = std::vector<GemmPlan>;

class ChainStep : public PlannedStep<ChainPlan> {
 public:
  ChainStep(const Environment& environment, const ChainPlan& plan);
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  std::vector<GemmExecutor> layers_;
  std::vector<FusedConvolutionTiler> parts_;
  std::array<int64_t, 2> results_ = {};  // Offsets in scratch. Parts write them alternately.
};

}  // namespace tenon::xnnpack
