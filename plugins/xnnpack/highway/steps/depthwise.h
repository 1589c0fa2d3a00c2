// A depthwise convolution on the Highway kernel, which needs no indirection buffer.
#pragma once

#include "steps/layer.h"

namespace tenon::xnnpack {

struct DepthwisePlan {
  const Kernels* kernels;
  Layer layer;
  DepthwiseFilter filter;
};

class DepthwiseStep : public PlannedStep<DepthwisePlan> {
 public:
  using PlannedStep::PlannedStep;

  size_t Resize(Graph sized) override {
    geometry_ = Geometry(plan_.layer, sized);
    workers_.SetWorkEstimate(2.0 * geometry_.pixels() * plan_.layer.channels * geometry_.window.tap_count());
    return 0;
  }

  void Run(const Memory& memory) override {
    const Images images = geometry_.BindImages(memory.data<void>(plan_.layer.input));
    const Epilogue epilogue = plan_.layer.MakeOutputEpilogue(memory);
    const OutputGeometry& output_geometry = geometry_.output;
    // Whole rows, unless there are too few for the workers.
    const int64_t unit = geometry_.batch * output_geometry.height >= 2 * workers_.count() ? output_geometry.width : 1;
    workers_.ForEachRange(geometry_.pixels() / unit, [&](int64_t, int64_t begin, int64_t end) {
      plan_.kernels->depthwise(images, plan_.filter, output_geometry, begin * unit, (end - begin) * unit,
                               epilogue.OffsetBy(begin * unit, 0));
    });
  }

 private:
  Geometry geometry_;
};

}  // namespace tenon::xnnpack
