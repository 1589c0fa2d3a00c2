// Normalizes each row of a tensor, in one visit.
#pragma once

#include "highway/kernels/kernels.h"
#include "steps/step.h"

namespace tenon::xnnpack {

struct NormalizationPlan {
  const Kernels* kernels;
  int32_t input, output;
  Normalization normalization;
};

class NormalizationStep : public PlannedStep<NormalizationPlan> {
 public:
  using PlannedStep::PlannedStep;

  size_t Resize(Graph sized) override {
    const Tensor input = sized.tensor(plan_.input);
    size_ = input.dim(-1);
    rows_ = input.count() / size_;
    workers_.SetWorkEstimate(Workers::kMoveCost * input.count());
    return 0;
  }

  void Run(const Memory& memory) override {
    workers_.ForEach(rows_, [&](int64_t, int64_t row) {
      plan_.kernels->normalize(plan_.normalization, memory.data(plan_.input) + row * size_, size_,
                               memory.data(plan_.output) + row * size_);
    });
  }

 private:
  int64_t rows_ = 0, size_ = 0;
};

}  // namespace tenon::xnnpack
