// SOFTMAX. XNNPACK's sum drifts over many classes, and it makes four calls for each row of a few.
#pragma once

#include "steps/layer.h"

namespace tenon::xnnpack {

struct SoftmaxPlan {
  const Kernels* kernels;
  int32_t input, output;
  ElementFormat input_format, output_format;
  float beta;
};

class SoftmaxStep : public PlannedStep<SoftmaxPlan> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  // `float_rows` is scratch for `block_rows_` dequantized rows.
  void ComputeRows(const std::byte* from, int64_t row_count, std::byte* to, float* float_rows) const;

  int64_t row_count_ = 0, class_count_ = 0, block_rows_ = 0, worker_bytes_ = 0;
};

}  // namespace tenon::xnnpack
