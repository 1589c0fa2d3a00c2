// Rotates the pairs of channels of each row, by angles that are broadcast over the rows.
#pragma once

#include "highway/kernels/kernels.h"
#include "steps/step.h"

namespace tenon::xnnpack {

struct RotaryEmbeddingPlan {
  const Kernels* kernels;
  int32_t input, cosines, sines, output;
  bool is_interleaved;
};

class RotaryEmbeddingStep : public PlannedStep<RotaryEmbeddingPlan> {
 public:
  using PlannedStep::PlannedStep;

  size_t Resize(Graph sized) override {
    const Tensor input = sized.tensor(plan_.input), angles = sized.tensor(plan_.cosines),
                 output = sized.tensor(plan_.output);
    depth_ = output.dim(-1);
    rotation_ = {depth_ / 2, plan_.is_interleaved, angles.dim(-1) == depth_};
    rows_ = {};
    for (int axis = -2; axis >= -output.rank(); --axis) {
      rows_.AddOuterLoop(output.dim(axis),
                         {GetBroadcastStride(input.dims(), axis), GetBroadcastStride(angles.dims(), axis)});
    }
    workers_.SetWorkEstimate(Workers::kMoveCost * output.count());
    return 0;
  }

  void Run(const Memory& memory) override {
    workers_.ForEach(rows_.CountIterations(), [&](int64_t, int64_t row) {
      const auto [input_offset, angle_offset] = rows_.GetOffsets(row);
      plan_.kernels->rotate(rotation_, memory.data(plan_.input) + input_offset,
                            memory.data(plan_.cosines) + angle_offset, memory.data(plan_.sines) + angle_offset,
                            memory.data(plan_.output) + row * depth_);
    });
  }

 private:
  int64_t depth_ = 0;
  Rotation rotation_ = {};
  plugin::LoopNest<2> rows_;
};

}  // namespace tenon::xnnpack
