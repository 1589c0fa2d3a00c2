#include "highway/steps/attention.h"

#include <bit>
#include <numeric>

#include "steps/layer.h"

namespace tenon::xnnpack {
namespace {

using enum AttentionLayout::Operand;

// The rows that share one read of a block of keys. Their tiles fit in the L2 cache.
constexpr int64_t kMaxTaskRows = 384;
constexpr int64_t kMaxTaskTiles = kMaxTaskRows / 8;  // A wide tile has at least 8 rows.
// With fewer rows, quantizing the keys and values costs more than it saves.
constexpr int64_t kMinInt16Rows = 48;

}  // namespace

class AttentionStep::Task {
 public:
  Task(const AttentionStep& step, Pass& pass, int64_t index, std::byte* scratch)
      : step_(step), pass_(pass), kernels_(step.plan_.kernels), parameters_(step.parameters_), scratch_(scratch) {
    const AttentionLayout& layout = step.layout_;
    split_ = index / step.CountTasksPerSplit();
    if (pass.split_count > 1) parameters_.empty_row_factor = 0;
    const int64_t block = index % step.block_count_;
    const int64_t first_head = index % step.CountTasksPerSplit() / step.block_count_ * step.heads_per_task_;
    const auto get_first_row = [&](int64_t of_block) {
      return std::min(step.tile_count_ * of_block / step.block_count_ * kernels_.wide.row_count,
                      layout.CountRowsPerHead());
    };
    for (int64_t head = first_head; head < first_head + step.heads_per_task_; ++head)
      AddRows(layout.heads.GetOffsets(head), {get_first_row(block), get_first_row(block + 1)});
    MakeTiles();
    const auto get_matrix = [&, offsets = layout.heads.GetOffsets(first_head)](int operand) {
      return HeadMatrix{pass.memory.data(step.tensors_[operand]) + offsets[operand], layout.token_strides[operand],
                        layout.channel_strides[operand]};
    };
    keys_ = get_matrix(kKey);
    values_ = get_matrix(kValue);
  }

  void Run() {
    const auto get_first_key = [&](int64_t split) {
      return pass_.extent.begin + pass_.extent.count() * split / pass_.split_count;
    };
    const KeyRange keys = {get_first_key(split_), get_first_key(split_ + 1)};
    const int64_t block_size = tiles_[0].kernels->key_count;
    for (Tile& tile : GetTiles()) tile.kernels->initialize(parameters_, tile);
    // Only a narrow tile's blocks are long enough to end early, and it is then the task's only tile.
    for (int64_t first = keys.begin; first < keys.end; first = tiles_[0].visible_keys.next_key)
      AccumulateBlock({first, std::min(first + block_size, keys.end)});
    for (const Tile& tile : GetTiles()) FinishTile(tile);
  }

 private:
  struct Tile : QueryTile {
    const TileKernels* kernels;
    VisibleKeys visible_keys;  // Of the current block.
  };

  template <class T>
  T* GetCommon(int64_t offset) const {
    return reinterpret_cast<T*>(pass_.memory.scratch + offset);
  }
  template <class T>
  T* GetPrivate(int64_t offset) const {
    return reinterpret_cast<T*>(scratch_ + offset);
  }
  std::span<Tile> GetTiles() { return std::span(tiles_).first(tile_count_); }
  int64_t GetSplitRow(const QueryRow& row) const { return split_ * step_.layout_.output_row_count + row.output_row; }

  void AddRows(const AttentionLayout::Loops::Offsets& head, RowRange rows) {
    for (int64_t index = rows.begin; index < rows.end; ++index) {
      QueryRow& row = rows_[row_count_++] = step_.GetRow(pass_, head, index);
      if (pass_.split_count > 1)
        row.output = GetCommon<float>(step_.split_outputs_) + GetSplitRow(row) * parameters_.value_depth;
    }
  }

  void MakeTiles() {
    const int64_t depth = GetPaddedDepth(parameters_.depth), value_depth = GetPaddedDepth(parameters_.value_depth);
    for (int64_t first = 0; first < row_count_; first += tiles_[tile_count_++].row_count) {
      const int64_t remaining = row_count_ - first;
      const bool is_narrow = step_.IsNarrow(remaining / step_.heads_per_task_);
      Tile& tile = tiles_[tile_count_];
      tile.kernels = is_narrow ? &kernels_.narrow : &kernels_.wide;
      tile.rows = &rows_[first];
      tile.row_count = is_narrow ? remaining : std::min(remaining, kernels_.wide.row_count);
      tile.head_count = step_.heads_per_task_;
      tile.queries = GetPrivate<float>(step_.queries_) + first * depth;
      tile.totals = GetPrivate<float>(step_.totals_) + first * value_depth;
      tile.scores = GetPrivate<float>(step_.scores_);
      tile.block_totals = GetPrivate<float>(step_.block_totals_);
      tile.quantized_queries =
          step_.uses_int16_ ? GetPrivate<int32_t>(step_.quantized_queries_) + first * depth / 2 : nullptr;
    }
  }

  // Values share their scales, which the stale value of a hidden key must not set.
  bool CanQuantize(KeyRange range) const {
    if (!step_.uses_int16_) return false;
    return pass_.summary ? pass_.summary->IsEveryKeyVisible(std::span(rows_).first(row_count_), range)
                         : step_.tensors_[kMask] < 0;
  }

  void AccumulateBlock(KeyRange window) {
    KeyBlock block = {keys_, values_};
    for (Tile& tile : GetTiles()) {
      const VisibleKeys visible = pass_.summary
                                      ? pass_.summary->FindVisibleKeys(std::span(tile.rows, tile.row_count), window)
                                      : VisibleKeys{window, step_.tensors_[kMask] >= 0, window.end};
      tile.visible_keys = visible;
      block.range = Unite(block.range, visible.range);
    }
    if (block.range.empty()) return;
    QuantizedKeyBlock quantized;
    quantized.keys = GetPrivate<int32_t>(step_.quantized_keys_);
    quantized.values = GetPrivate<int32_t>(step_.quantized_values_);
    quantized.value_scales = GetPrivate<float>(step_.value_scales_);
    if (CanQuantize(block.range) && kernels_.quantize_block(parameters_, block, quantized))
      block.quantized = &quantized;
    for (Tile& tile : GetTiles()) {
      block.range = tile.visible_keys.range;
      block.applies_mask = tile.visible_keys.needs_mask;
      if (!block.range.empty()) tile.kernels->accumulate(parameters_, block, tile);
    }
  }

  void FinishTile(const Tile& tile) const {
    tile.kernels->write_output(parameters_, tile);
    for (int64_t i = 0; i < tile.row_count; ++i) {
      if (pass_.split_count > 1) {
        GetCommon<SplitSoftmax>(step_.split_softmaxes_)[GetSplitRow(tile.rows[i])] = {tile.maxima[i], tile.sums[i]};
      } else if (pass_.summary && !pass_.summary->CanSkipHiddenKeys(tile.rows[i].mask_row, tile.maxima[i])) {
        pass_.needs_hidden_keys = true;
      }
    }
  }

  const AttentionStep& step_;
  Pass& pass_;
  const AttentionKernels& kernels_;
  AttentionParameters parameters_;
  std::byte* scratch_;
  HeadMatrix keys_, values_;
  int64_t split_, row_count_ = 0, tile_count_ = 0;
  std::array<QueryRow, kMaxTaskRows> rows_;
  std::array<Tile, kMaxTaskTiles> tiles_;
};

size_t AttentionStep::Resize(Graph sized) {
  const Node composite = sized.composite(sized.node(plan_.last_node).composite());
  for (const int operand : {kQuery, kKey, kValue, kMask}) tensors_[operand] = composite.input(operand).id();
  tensors_[kOutput] = composite.output().id();
  layout_ = AttentionLayout(composite);
  const Tensor mask = composite.input(kMask);
  parameters_ = {.depth = layout_.depth,
                 .value_depth = layout_.value_depth,
                 .scale = composite.Float("scale", 1),
                 .logit_cap = composite.Float("logit_cap"),
                 .mask = {mask && !IsFloat(mask), layout_.mask_varies_by_key, composite.Float("masked_score")},
                 .empty_row_factor = composite.Int("zero_masked_rows") ? 0 : NAN};
  head_count_ = layout_.heads.CountIterations();
  SetWorkEstimate(layout_.key_count);
  ChooseBlocks();

  const int64_t depth = GetPaddedDepth(layout_.depth), value_depth = GetPaddedDepth(layout_.value_depth);
  const int64_t narrow_rows = heads_per_task_ * std::min(layout_.CountRowsPerHead(), plan_.kernels.narrow.row_count);
  const int64_t task_rows = std::max(narrow_rows, CeilDiv(tile_count_, block_count_) * plan_.kernels.wide.row_count);
  ScratchLayout worker;
  queries_ = worker.Add(4 * task_rows * depth);
  totals_ = worker.Add(4 * task_rows * value_depth);
  scores_ = worker.Add(4 * narrow_rows * QueryTile::kScoreStride);
  block_totals_ = worker.Add(4 * narrow_rows * value_depth);
  if (uses_int16_) {
    quantized_queries_ = worker.Add(2 * task_rows * depth);
    quantized_keys_ = worker.Add(2 * MaskBits::kKeyCount * depth);
    quantized_values_ = worker.Add(2 * MaskBits::kKeyCount * value_depth);
    value_scales_ = worker.Add(4 * value_depth);
  }
  worker_bytes_ = worker.size();

  const int64_t split_count = CountSplits(layout_.key_count);
  const int64_t split_rows = split_count > 1 ? split_count * layout_.output_row_count : 0;
  ScratchLayout common;
  split_outputs_ = common.Add(4 * split_rows * layout_.value_depth);
  split_softmaxes_ = common.Add(sizeof(SplitSoftmax) * split_rows);
  worker_scratch_ = common.Add(worker_bytes_ * workers_.count());
  return common.size();
}

// The layers of a model usually have one mask, and then share its summary.
SharedScratch AttentionStep::GetSharedScratch() const {
  return {.key = {tensors_[kMask], layout_.key_count, std::bit_cast<int32_t>(parameters_.mask.masked_score)},
          .bytes = static_cast<size_t>(MaskSummary::CountBytes(layout_.mask_row_count, layout_.key_count))};
}

void AttentionStep::SetWorkEstimate(int64_t key_count) {
  const double cost_per_value = Workers::kMoveCost / 2 + static_cast<double>(layout_.CountRowsPerHead());
  workers_.SetWorkEstimate(cost_per_value * head_count_ * key_count * (layout_.depth + layout_.value_depth));
}

void AttentionStep::ChooseBlocks() {
  const int64_t tile_rows = plan_.kernels.wide.row_count, worker_count = workers_.count();
  tile_count_ = CeilDiv(layout_.CountRowsPerHead(), tile_rows);
  // The same number of tasks for each worker, and several, since a causal mask makes them unequal.
  const int64_t min_block_count = std::max(CeilDiv(tile_count_ * tile_rows, kMaxTaskRows),
                                           worker_count > 1 ? CeilDiv(3 * worker_count, head_count_) : 1);
  block_count_ = std::min(tile_count_, RoundUp(min_block_count, worker_count / std::gcd(worker_count, head_count_)));
  uses_int16_ = plan_.allows_int16 && plan_.kernels.quantize_block && layout_.channel_strides[kKey] == 1 &&
                layout_.channel_strides[kValue] == 1 && layout_.depth <= kMaxSequentialTerms &&
                tile_count_ / block_count_ * tile_rows >= kMinInt16Rows;

  // Heads that lie side by side in each token are read together, so that memory is read in sequence.
  const AttentionLayout::Loops::Loop& heads = layout_.heads[0];
  const auto is_interleaved = [&](int operand, int64_t depth) {
    return heads.strides[operand] == depth && layout_.channel_strides[operand] == 1;
  };
  heads_per_task_ = 1;
  if (!IsNarrow(layout_.CountRowsPerHead()) || !is_interleaved(kKey, layout_.depth) ||
      !is_interleaved(kValue, layout_.value_depth))
    return;
  heads_per_task_ = QueryTile::kMaxRows / layout_.CountRowsPerHead();
  while (heads.extent % heads_per_task_ != 0) --heads_per_task_;
}

// A narrow tile does not block its sums over the depth.
bool AttentionStep::IsNarrow(int64_t row_count) const {
  return row_count <= plan_.kernels.narrow.row_count && layout_.depth <= kMaxSequentialTerms;
}

// It never decreases as `key_count` grows.
int64_t AttentionStep::CountSplits(int64_t key_count) const {
  constexpr int64_t kMinKeysPerSplit = 32;
  const int64_t task_count = CountTasksPerSplit(), worker_count = workers_.count();
  const int64_t for_balance = task_count < 4 * worker_count ? worker_count / std::gcd(worker_count, task_count) : 1;
  return std::max({int64_t{1}, std::min(for_balance, key_count / kMinKeysPerSplit),
                   CeilDiv(key_count, AttentionKernels::kMaxKeysPerTile)});
}

// Rows are ordered by query, so that those of a tile see nearly the same keys under a causal mask.
QueryRow AttentionStep::GetRow(const Pass& pass, const AttentionLayout::Loops::Offsets& head, int64_t index) const {
  const int64_t query = index / layout_.group.extent, member = index % layout_.group.extent;
  const auto get_offset = [&](int operand) {
    return head[operand] + query * layout_.token_strides[operand] + member * layout_.group.strides[operand];
  };
  const int64_t mask_row = get_offset(kMask), output_row = get_offset(kOutput);
  return {
      pass.memory.data(tensors_[kQuery]) + get_offset(kQuery),
      pass.memory.data<std::byte>(tensors_[kMask]) + mask_row * GetMaskRowBytes(parameters_.mask, layout_.key_count),
      pass.memory.data(tensors_[kOutput]) + output_row * layout_.value_depth, mask_row, output_row};
}

void AttentionStep::MergeSplits(Pass& pass, const QueryRow& row) const {
  const int64_t row_count = layout_.output_row_count, value_depth = layout_.value_depth;
  auto* const softmaxes = reinterpret_cast<SplitSoftmax*>(pass.memory.scratch + split_softmaxes_) + row.output_row;
  const auto* outputs = reinterpret_cast<float*>(pass.memory.scratch + split_outputs_) + row.output_row * value_depth;
  float maximum = softmaxes->maximum;
  for (int64_t split = 1; split < pass.split_count; ++split)
    maximum = std::max(maximum, softmaxes[split * row_count].maximum);
  if (pass.summary && !pass.summary->CanSkipHiddenKeys(row.mask_row, maximum)) pass.needs_hidden_keys = true;
  double sum = 0;
  for (int64_t split = 0; split < pass.split_count; ++split) {
    SplitSoftmax& softmax = softmaxes[split * row_count];
    softmax.sum *= std::exp(softmax.maximum - maximum);
    sum += softmax.sum;
  }
  const double factor = sum == 0 ? parameters_.empty_row_factor : 1 / sum;
  constexpr int64_t kChunk = 16;  // As far as a row may be overread.
  for (int64_t first = 0; first < value_depth; first += kChunk) {
    std::array<double, kChunk> totals = {};
    for (int64_t split = 0; split < pass.split_count; ++split) {
      const double weight = softmaxes[split * row_count].sum * factor;
      for (int64_t i = 0; i < kChunk; ++i) totals[i] += weight * outputs[split * row_count * value_depth + first + i];
    }
    std::copy_n(totals.begin(), std::min(kChunk, value_depth - first), row.output + first);
  }
}

bool AttentionStep::RunPass(const Memory& memory, const MaskSummary* summary) {
  Pass pass = {memory, summary, summary ? summary->GetExtent() : KeyRange{0, layout_.key_count}};
  if (pass.extent.empty()) pass.extent = {};
  SetWorkEstimate(pass.extent.count());
  pass.split_count = CountSplits(pass.extent.count());
  workers_.ForEach(pass.split_count * CountTasksPerSplit(), [&](int64_t worker, int64_t index) {
    Task(*this, pass, index, memory.scratch + worker_scratch_ + worker * worker_bytes_).Run();
  });
  if (pass.split_count > 1) {
    const int64_t row_count = layout_.CountRowsPerHead();
    workers_.SetWorkEstimate(Workers::kMoveCost * pass.split_count * layout_.output_row_count * layout_.value_depth);
    workers_.ForEach(layout_.output_row_count, [&](int64_t, int64_t index) {
      MergeSplits(pass, GetRow(pass, layout_.heads.GetOffsets(index / row_count), index % row_count));
    });
  }
  return !pass.needs_hidden_keys;
}

void AttentionStep::Run(const Memory& memory) {
  if (tensors_[kMask] >= 0) {
    const MaskSummary summary(memory.shared_scratch, layout_.mask_row_count, layout_.key_count);
    if (memory.fills_shared_scratch)
      summary.Scan(plan_.kernels, parameters_.mask, memory.data<std::byte>(tensors_[kMask]), workers_);
    if (RunPass(memory, &summary)) return;
  }
  RunPass(memory, nullptr);
}

}  // namespace tenon::xnnpack
