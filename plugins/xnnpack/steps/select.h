// SELECT and SELECT_V2 on float32, so that a mask does not end a partition.
#pragma once

#include <array>

#include "steps/step.h"

namespace tenon::xnnpack {

struct SelectPlan {
  std::array<int32_t, 3> inputs;  // The condition, the values where it is true, and those where it is false.
  int32_t output;
};

class SelectStep : public PlannedStep<SelectPlan> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  plugin::LoopNest<3> loops_;
};

}  // namespace tenon::xnnpack
