// BATCH_MATMUL and FULLY_CONNECTED whose right-hand side is not one constant matrix, so is packed at run time.
// XNNPACK's sums drift at great depth, and some of its kernels lose NaN. 8-bit operands are dequantized first.
#pragma once

#include "steps/layer.h"

namespace tenon::xnnpack {

struct BatchMatmulPlan {
  const Kernels* kernels;
  uint32_t node;
  int32_t left, right, bias, output;  // The bias may be -1.
  ElementFormat left_format, right_format, output_format;
  bool is_left_transposed, is_right_transposed;
  ActivationBounds bounds;
};

class BatchMatmulStep : public PlannedStep<BatchMatmulPlan> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  bool packs_right() const { return row_count_ >= 3; }  // With fewer rows, packing costs more than it saves.
  // Returns the rows of the left-hand side as floats, converted and transposed in scratch if they need to be.
  const float* PrepareLeft(const Memory& memory) const;
  // Computes the columns from `first_column` of `rows` of one matrix. `panels` is the worker's scratch.
  void MultiplyBlock(const float* left, const float* right, RowRange rows, int64_t first_column,
                     const Epilogue& epilogue, float* panels) const;

  plugin::LoopNest<2> batch_loops_;  // Over the left and right matrices.
  int64_t batch_count_ = 0, row_count_ = 0, column_count_ = 0, depth_ = 0;
  int64_t left_count_ = 0, right_count_ = 0;
  int64_t block_rows_ = 0, block_columns_ = 0;
  // In scratch, after each worker's panels.
  int64_t worker_bytes_ = 0, float_left_ = 0, float_right_ = 0, float_output_ = 0, transposed_left_ = 0;
};

}  // namespace tenon::xnnpack
