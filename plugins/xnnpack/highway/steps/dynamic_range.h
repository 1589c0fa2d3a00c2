// A product of float rows and a constant int8 or int4 matrix. Each worker quantizes the rows that it multiplies, so the
// step is one parallel job.
#pragma once

#include "highway/kernels/dynamic_range.h"
#include "highway/steps/im2col.h"
#include "steps/layer.h"
#include "steps/layer_filter.h"

namespace tenon::xnnpack {

struct DynamicRangePlan {
  const DynamicRangeKernels* kernels;
  Layer layer;
  Filter filter;  // As stored.
  QuantizedMatrix weights;
  const Kernels* im2col_kernels;  // Null if the input already has the layout of the rows.
};

class DynamicRangeStep final : public PlannedStep<DynamicRangePlan> {
 public:
  DynamicRangeStep(const Environment& environment, const DynamicRangePlan& plan)
      : PlannedStep(environment, plan), quantized_blocks_(environment.threads.worker_count) {}

  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  // The block of rows that a worker's scratch holds. Only that worker accesses it.
  struct alignas(64) QuantizedBlock {
    uint64_t run = 0;
    int64_t block = 0;

    bool operator==(const QuantizedBlock&) const = default;
  };

  void MultiplyBlock(const Memory& memory, int64_t worker, int64_t block, int64_t begin_panel, int64_t end_panel);
  void PrefetchPanel(int64_t panel) const;
  // For a row that cannot be quantized. `epilogue` starts at that row.
  void MultiplyNonFiniteRow(const float* row, int64_t begin_column, int64_t end_column, const Epilogue& epilogue) const;

  Geometry geometry_;  // With im2col only.
  Im2Col im2col_;
  int64_t row_count_ = 0, block_rows_ = 0, task_count_ = 0;
  int64_t windows_ = 0, chunks_ = 0, magnitudes_ = 0, worker_bytes_ = 0;  // In each worker's scratch.
  uint64_t run_count_ = 0;
  std::vector<QuantizedBlock> quantized_blocks_;  // By worker.
};

}  // namespace tenon::xnnpack
