// EMBEDDING_LOOKUP and GATHER, to float32. It reads the selected rows from the table as stored, and no others.
#pragma once

#include "steps/step.h"

namespace tenon::xnnpack {

struct LookupPlan {
  uint32_t node;
  Tensor table;  // For its type and quantization.
  int32_t indices, output;
};

class LookupStep : public PlannedStep<LookupPlan> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  int64_t GetIndex(const Memory& memory, int64_t element) const;
  // Converts the row that starts at element `first` of the table.
  void ReadRow(const void* table, int64_t first, float* to) const;

  // The table is [outer_count_, row_count_, row_length_].
  int64_t outer_count_ = 0, row_count_ = 0, row_length_ = 0;
  int64_t index_count_ = 0;
  bool has_int64_indices_ = false;
  int64_t elements_per_scale_ = 0;  // Consecutive ones.
};

}  // namespace tenon::xnnpack
