// Rounds each image of a dynamic-range convolution's input to 256 levels, as LiteRT and `reference` do, and then runs
// the layer on the rounded floats.
#pragma once

#include "steps/layer.h"

namespace tenon::xnnpack {

struct RoundedInputPlan {
  const Kernels* kernels;
  int32_t input;
  decltype(Operation::instantiate) instantiate_layer;  // Its input is Memory::kRoundedInput.
};

class RoundedInputStep final : public PlannedStep<RoundedInputPlan> {
 public:
  RoundedInputStep(const Environment& environment, const RoundedInputPlan& plan)
      : PlannedStep(environment, plan), layer_(plan.instantiate_layer(environment)) {}

  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  // `worker_ranges` has capacity for two values from each worker.
  std::array<float, 2> FindImageRange(const float* image, float* worker_ranges) const;
  // Copies the image unchanged if `range` is empty or not finite.
  void RoundImage(const float* image, std::array<float, 2> range, float* rounded) const;

  std::unique_ptr<Step> layer_;
  int64_t image_count_ = 0, image_size_ = 0;
  int64_t worker_ranges_ = 0, rounded_images_ = 0;  // In scratch, after the layer's own.
};

}  // namespace tenon::xnnpack
