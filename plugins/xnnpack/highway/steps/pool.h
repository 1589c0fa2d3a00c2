// MAX_POOL_2D and AVERAGE_POOL_2D, a row of the output at a time.
#pragma once

#include "steps/layer.h"

namespace tenon::xnnpack {

struct PoolPlan {
  const Kernels* kernels;
  Layer layer;
  bool averages;
};

class PoolStep : public PlannedStep<PoolPlan> {
 public:
  using PlannedStep::PlannedStep;

  size_t Resize(Graph sized) override {
    geometry_ = Geometry(plan_.layer, sized);
    workers_.SetWorkEstimate(Workers::kMoveCost * sized.tensor(plan_.layer.input).count());
    return 0;
  }

  void Run(const Memory& memory) override {
    const auto& [rows, columns] = geometry_.window;
    const PoolWindow window = {rows.filter_size, columns.filter_size, rows.stride, columns.stride, plan_.averages};
    const Images images = geometry_.BindImages(memory.data<void>(plan_.layer.input));
    Epilogue epilogue = plan_.layer.MakeOutputEpilogue(memory);
    epilogue.stride = images.channels;
    workers_.ForEach(geometry_.batch * geometry_.output.height, [&](int64_t, int64_t line) {
      plan_.kernels->pool(images, window, geometry_.output, line, epilogue.OffsetBy(line * geometry_.output.width, 0));
    });
  }

 private:
  Geometry geometry_;
};

}  // namespace tenon::xnnpack
