#include "highway/steps/dynamic_range.h"

#include "steps/extreme_values.h"

namespace tenon::xnnpack {

size_t DynamicRangeStep::Resize(Graph sized) {
  const int64_t depth = plan_.weights.depth, columns = plan_.weights.columns;
  row_count_ = sized.tensor(plan_.layer.output).count() / columns;
  // With few rows, reading the weights dominates.
  const double work = static_cast<double>(std::max<int64_t>(row_count_, 4)) * static_cast<double>(columns * depth);
  workers_.SetWorkEstimate(work);

  // A block's quantized rows stay in the L2 cache. Workers take separate rows if each gets enough to amortize reading
  // all the weights, and otherwise separate columns.
  constexpr int64_t kMaxBlockBytes = 400 << 10, kMinBlockRows = 16;
  const int64_t row_bytes = CeilDiv(depth, kChunkDepth) * plan_.kernels->chunk_bytes, workers = workers_.count();
  const int64_t window_bytes = plan_.im2col_kernels ? 4 * depth : 0;
  const int64_t max_rows =
      std::clamp(kMaxBlockBytes / (row_bytes + window_bytes), 2 * kMinBlockRows, QuantizedRows::kMaxCount);
  const int64_t min_block_count = CeilDiv(row_count_, max_rows);
  const int64_t block_count =
      std::max(min_block_count, std::min(RoundUp(min_block_count, workers), row_count_ / kMinBlockRows));
  block_rows_ = std::min(RoundUp(CeilDiv(row_count_, block_count), plan_.kernels->tile_rows), row_count_);

  // Several tasks for each worker balance the load, but a stolen task restarts the streams of weights.
  constexpr double kMinTaskWork = 2 << 20, kMaxTasksPerWorker = 8;
  const double tasks_per_worker =
      std::clamp(work / kMinTaskWork / static_cast<double>(workers), 1.0, workers > 1 ? kMaxTasksPerWorker : 1);
  task_count_ = std::min(workers * static_cast<int64_t>(tasks_per_worker),
                         CeilDiv(row_count_, block_rows_) * plan_.weights.panel_count);

  ScratchLayout layout;
  if (plan_.im2col_kernels) {
    geometry_ = Geometry(plan_.layer, sized);
    im2col_.Resize(geometry_, sizeof(float));
    windows_ = layout.Add(block_rows_ * window_bytes);
  }
  chunks_ = layout.Add(block_rows_ * row_bytes);
  magnitudes_ = layout.Add(block_rows_ * static_cast<int64_t>(sizeof(float)));
  zero_points_ = layout.Add(block_rows_ * static_cast<int64_t>(sizeof(float)));
  worker_bytes_ = layout.size();
  return worker_bytes_ * workers;
}

void DynamicRangeStep::Run(const Memory& memory) {
  ++run_count_;
  const int64_t panel_count = plan_.weights.panel_count, total = CeilDiv(row_count_, block_rows_) * panel_count;
  // Panels vary fastest, so that a worker reads the weights sequentially, and seldom changes its block of rows.
  workers_.ForEach(task_count_, [&](int64_t worker, int64_t task) {
    const int64_t begin = total * task / task_count_, end = total * (task + 1) / task_count_;
    for (int64_t block = begin / panel_count; block * panel_count < end; ++block) {
      const int64_t first = block * panel_count;
      MultiplyBlock(memory, worker, block, std::max<int64_t>(begin - first, 0), std::min(end - first, panel_count));
    }
  });
}

// Overlaps the latency of a panel's first lines with quantization.
void DynamicRangeStep::PrefetchPanel(int64_t panel) const {
  constexpr int64_t kLineCount = 8;
  const QuantizedMatrix& weights = plan_.weights;
  const int64_t column = panel * plan_.kernels->panel_width;
  __builtin_prefetch(weights.column_scales + column);
  __builtin_prefetch(plan_.layer.bias + column);
  __builtin_prefetch(weights.block_scales + column * weights.block_count);
  const int32_t* const words = weights.words + weights.stream_stride / weights.panel_count * panel;
  for (int64_t line = 0; line < kLineCount; ++line) {
    for (int stream = 0; stream < kStreamCount; ++stream) {
      __builtin_prefetch(words + stream * weights.stream_stride + line * kLineWords);
    }
  }
}

void DynamicRangeStep::MultiplyBlock(const Memory& memory, int64_t worker, int64_t block, int64_t begin_panel,
                                     int64_t end_panel) {
  const auto& [kernels, layer, filter, weights, im2col_kernels] = plan_;
  const int64_t first_row = block * block_rows_;
  std::byte* const scratch = memory.scratch + worker * worker_bytes_;
  const float* const input = im2col_kernels ? reinterpret_cast<float*>(scratch + windows_)
                                            : memory.data(layer.input) + first_row * weights.depth;
  const QuantizedRows rows = {
      .count = std::min(block_rows_, row_count_ - first_row),
      .chunks = scratch + chunks_,
      .magnitudes = reinterpret_cast<float*>(scratch + magnitudes_),
      .zero_points = weights.column_sums ? reinterpret_cast<float*>(scratch + zero_points_) : nullptr};
  const QuantizedBlock needed = {run_count_, block};
  if (std::exchange(quantized_blocks_[worker], needed) != needed) {
    if (im2col_kernels)
      im2col_.Gather(*im2col_kernels, geometry_, memory.data(layer.input), first_row, rows.count, scratch + windows_);
    PrefetchPanel(begin_panel);
    kernels->quantize(input, weights.depth, rows);
  }

  const Epilogue epilogue = layer.MakeOutputEpilogue(memory).OffsetBy(first_row, 0);
  kernels->multiply(rows, weights, begin_panel, end_panel, epilogue);
  for (int64_t row = 0; row < rows.count; ++row) {
    if (std::isfinite(rows.magnitudes[row])) continue;
    MultiplyNonFiniteRow(input + row * weights.depth, begin_panel * kernels->panel_width,
                         std::min(end_panel * kernels->panel_width, weights.columns), epilogue.OffsetBy(row, 0));
  }
}

void DynamicRangeStep::MultiplyNonFiniteRow(const float* row, int64_t begin_column, int64_t end_column,
                                            const Epilogue& epilogue) const {
  const DirectFilter filter(plan_.filter, /*is_dynamic=*/true);
  const int64_t tap_depth = plan_.im2col_kernels ? geometry_.images.channels : plan_.weights.depth;
  const auto* const addend = static_cast<const float*>(epilogue.addend);
  for (int64_t column = begin_column; column < end_column; ++column) {
    double sum = 0;
    for (int64_t tap = 0; tap * tap_depth < plan_.weights.depth; ++tap)
      sum += filter.SumProducts(std::span(row + tap * tap_depth, tap_depth), tap, column);
    static_cast<float*>(epilogue.data)[column] = std::clamp(
        static_cast<float>(sum) + epilogue.bias[column] + (addend ? addend[column] : 0), epilogue.min, epilogue.max);
  }
}

}  // namespace tenon::xnnpack
