// A transposed convolution, as one ordinary convolution for each phase: output pixels whose coordinates are equal
// modulo the stride use the same taps. XNNPACK's keeps an indirection buffer for each layer, and loses NaN.
#pragma once

#include "highway/steps/gemm.h"

namespace tenon::xnnpack {

// Phases from `axis.filter_size` on have no taps, and share the last index.
inline int64_t GetPhaseCount(const WindowAxis& axis) { return std::min(axis.stride, axis.filter_size + 1); }
inline int64_t GetPhaseTapCount(const WindowAxis& axis, int64_t phase) {
  return CeilDiv(axis.filter_size - phase, axis.stride);
}

struct TransposedConvolutionPlan {
  const Kernels* kernels;
  Layer layer;
  // For each row phase, for each column phase. Taps are in reverse order, and each row of them is padded to whole
  // steps.
  std::vector<PackedMatrix> phases;
  // Without integer kernels, 8-bit inputs are multiplied as floats, in steps of the output's scale.
  std::optional<ElementFormat> dequantized_input;
};

class TransposedConvolutionStep : public PlannedStep<TransposedConvolutionPlan> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  // Copies `row_count` padded rows of the input, from `y` and `x`, and returns them in the weights' packed format.
  const std::byte* LoadTile(const Memory& memory, int64_t image, int64_t y, int64_t x, int64_t row_count,
                            std::byte* scratch) const;
  // Computes up to `segment_width_` pixels of one line of the batch's output.
  void ComputeSegment(const Memory& memory, int64_t line, int64_t first_x, std::byte* scratch) const;

  Geometry geometry_;
  int64_t segment_width_ = 0, tile_width_ = 0;
  std::vector<int64_t> tile_row_offsets_;                            // In bytes, for each tap row.
  int64_t encoded_tile_ = 0, float_segment_ = 0, worker_bytes_ = 0;  // In each worker's scratch, after the tile.
};

}  // namespace tenon::xnnpack
