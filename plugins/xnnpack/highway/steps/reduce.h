// MEAN and SUM over any axes. XNNPACK's float sums drift, and its 32-bit integer sums overflow.
#pragma once

#include "steps/layer.h"

namespace tenon::xnnpack {

struct ReducePlan {
  const Kernels* kernels;
  uint32_t node;
  int32_t input, output;
  ElementFormat input_format, output_format;
};

class ReduceStep : public PlannedStep<ReducePlan> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  static constexpr int64_t kMaxBlockColumns = 256;

  // Computes up to `block_columns_` consecutive outputs.
  void ReduceBlock(const Memory& memory, int64_t output_row, int64_t first_column) const;

  // The input's axes, innermost first, with neighbours merged. The kernel takes the first of each.
  std::vector<StridedAxis> kept_axes_, reduced_axes_;
  int64_t output_row_count_ = 0, block_columns_ = 0;
  int64_t kernel_call_count_ = 0;  // For each block.
  double sum_scale_ = 1;
};

}  // namespace tenon::xnnpack
