// activation(gates) * factors, in one pass.
#pragma once

#include "highway/kernels/kernels.h"
#include "steps/step.h"

namespace tenon::xnnpack {

struct GatedActivationPlan {
  const Kernels* kernels;
  GateActivation activation;
  int32_t gates, factors, output;  // `factors` may be -1.
};

class GatedActivationStep : public PlannedStep<GatedActivationPlan> {
 public:
  using PlannedStep::PlannedStep;

  size_t Resize(Graph sized) override {
    count_ = sized.tensor(plan_.output).count();
    workers_.SetWorkEstimate(2 * Workers::kMoveCost * count_);
    return 0;
  }

  void Run(const Memory& memory) override {
    const float* const factors = memory.data(plan_.factors);
    workers_.ForEachCacheLineRange(count_, [&](int64_t begin, int64_t end) {
      plan_.kernels->gate(plan_.activation, memory.data(plan_.gates) + begin, factors ? factors + begin : nullptr,
                          end - begin, memory.data(plan_.output) + begin);
    });
  }

 private:
  int64_t count_ = 0;
};

}  // namespace tenon::xnnpack
