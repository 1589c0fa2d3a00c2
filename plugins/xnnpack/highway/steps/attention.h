// softmax(mask(scale * queries . keys^T)) . values, one block of keys at a time, so that the scores never leave the L1
// cache and masked keys are never read.
#pragma once

#include <atomic>

#include "highway/steps/attention_layout.h"
#include "highway/steps/attention_mask.h"

namespace tenon::xnnpack {

struct AttentionPlan {
  AttentionKernels kernels;
  uint32_t last_node;  // Of the composite.
  bool allows_int16;
};

class AttentionStep : public PlannedStep<AttentionPlan> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  // One pass over the operands. The keys of `extent` are divided into splits, whose results are merged.
  struct Pass {
    const Memory& memory;
    const MaskSummary* summary;  // If null, no key is skipped.
    KeyRange extent;
    int64_t split_count = 1;
    std::atomic<bool> needs_hidden_keys = false;
  };
  // What one split found for one row.
  struct SplitSoftmax {
    float maximum, sum;
  };
  // A block of one head's query rows, or all those of a few interleaved heads, over one split.
  class Task;

  void ChooseBlocks();
  bool IsNarrow(int64_t row_count) const;
  int64_t CountTasksPerSplit() const { return head_count_ / heads_per_task_ * block_count_; }
  int64_t CountSplits(int64_t key_count) const;
  void SetWorkEstimate(int64_t key_count);
  // Returns false if keys were skipped that could have had a weight.
  bool RunPass(const Memory& memory, const MaskSummary* summary);
  QueryRow GetRow(const Pass& pass, const AttentionLayout::Loops::Offsets& head, int64_t index) const;
  void MergeSplits(Pass& pass, const QueryRow& row) const;

  std::array<int32_t, 5> tensors_ = {};  // By AttentionLayout::Operand.
  AttentionLayout layout_;
  AttentionParameters parameters_ = {};
  int64_t head_count_ = 0, tile_count_ = 0, block_count_ = 0;  // Tiles and blocks of one head.
  int64_t heads_per_task_ = 1;
  bool uses_int16_ = false;
  // Offsets in the scratch, and then in each worker's part of it.
  int64_t summary_ = 0, split_outputs_ = 0, split_softmaxes_ = 0, worker_scratch_ = 0, worker_bytes_ = 0;
  int64_t queries_ = 0, totals_ = 0, block_totals_ = 0;
  int64_t quantized_queries_ = 0, quantized_keys_ = 0, quantized_values_ = 0, value_scales_ = 0;
};

}  // namespace tenon::xnnpack
