// A convolution or matrix multiplication that XNNPACK runs, with bounded memory, and with IEEE results for NaN and
// infinity.
#pragma once

#include "xnn/layer_tiling.h"
#include "xnn/runtime_step.h"

namespace tenon::xnnpack {

struct XnnLayerPlan : XnnPlan {
  int32_t input, output;
  Filter filter;
  bool is_dynamic;
  ActivationBounds bounds;
};

class XnnLayerStep : public XnnRuntimeStep {
 public:
  XnnLayerStep(const Environment& environment, const XnnLayerPlan& plan)
      : XnnRuntimeStep(environment, plan), layer_(plan) {}

  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  // XNNPACK is accurate for float inputs of smaller magnitude. Scaling a dynamic-range sum overflows before infinity.
  float input_limit() const { return layer_.is_dynamic ? 0x1p103f : INFINITY; }
  bool IsInputWithinLimit(std::span<const float> input) const;
  // Computes the tile whose first output is pixel `y`, `x` of `image`. `range` is for the range column, if there is
  // one.
  void RunImageTile(const Memory& memory, const void* input, int64_t image, int64_t y, int64_t x,
                    std::array<float, 2> range);
  void RunTiles(const Memory& memory, void* input);
  // Recomputes each output pixel whose window holds NaN or a value beyond the limit.
  void RecomputeExtremeOutputs(const Memory& memory) const;

  const XnnLayerPlan& layer_;
  LayerTiling tiling_;
  int64_t input_count_ = 0;
  int64_t tile_output_offset_ = 0;  // In scratch, after the tile's input.
};

}  // namespace tenon::xnnpack
