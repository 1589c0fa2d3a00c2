// RESIZE_NEAREST_NEIGHBOR, which XNNPACK lacks and every feature pyramid has, and RESIZE_BILINEAR.
#pragma once

#include "steps/layer.h"

namespace tenon::xnnpack {

struct ResamplePlan {
  uint32_t node;
  const Kernels* bilinear_kernels;  // Null to take the nearest pixel.
};

class ResampleStep : public PlannedStep<ResamplePlan> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  // Each writes rows `begin` to `end` of the batch.
  void CopyRows(const Memory& memory, std::span<const InterpolationCoordinate> columns, int64_t begin,
                int64_t end) const;
  void BlendRows(const Memory& memory, std::span<const InterpolationCoordinate> columns, int64_t begin, int64_t end,
                 std::byte* scratch) const;

  int32_t input_ = -1, output_ = -1;
  ElementFormat format_;
  plugin::ResizeAxis rows_, columns_;
  int64_t images_ = 0, channels_ = 0;
  int64_t table_bytes_ = 0;  // Of the columns' sources, which come first in scratch.
  int64_t upper_row_ = 0, lower_row_ = 0, output_row_ = 0, worker_bytes_ = 0;  // In each worker's scratch.
};

}  // namespace tenon::xnnpack
