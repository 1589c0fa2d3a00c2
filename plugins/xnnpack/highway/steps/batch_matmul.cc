#include "highway/steps/batch_matmul.h"

namespace tenon::xnnpack {

size_t BatchMatmulStep::Resize(Graph sized) {
  const Tensor left = sized.tensor(plan_.left), right = sized.tensor(plan_.right), output = sized.tensor(plan_.output);
  const bool is_batched = sized.node(plan_.node).op() == "BATCH_MATMUL";
  left_count_ = left.count();
  right_count_ = right.count();
  depth_ = right.dim(plan_.is_right_transposed ? -1 : -2);
  column_count_ = output.dim(-1);
  row_count_ = is_batched ? output.dim(-2) : output.count() / column_count_;
  batch_count_ = output.count() / (row_count_ * column_count_);
  batch_loops_ = {};
  for (int axis = -3; is_batched && axis >= -output.rank(); --axis) {
    batch_loops_.AddOuterLoop(output.dim(axis),
                              {GetBroadcastStride(left.dims(), axis), GetBroadcastStride(right.dims(), axis)});
  }

  workers_.SetWorkEstimate(static_cast<double>(output.count()) * static_cast<double>(depth_ + 8));
  const int64_t panel_width = plan_.kernels->panel_width, tasks_per_matrix = CeilDiv(workers_.count(), batch_count_);
  const int64_t cached_columns = (32 << 10) / std::max<int64_t>(depth_, 1);
  block_columns_ =
      RoundUp(std::clamp<int64_t>(cached_columns, 1, CeilDiv(column_count_, tasks_per_matrix)), panel_width);
  const int64_t row_block_count = CeilDiv(tasks_per_matrix, CeilDiv(column_count_, block_columns_));
  block_rows_ = RoundUp(CeilDiv(row_count_, row_block_count), Kernels::kTileRows);

  const int64_t packed_columns = std::min(block_columns_, RoundUp(column_count_, plan_.kernels->lanes));
  worker_bytes_ = packs_right() ? RoundUp(4 * packed_columns * depth_, 64) : 0;
  ScratchLayout layout;
  layout.Add(worker_bytes_ * workers_.count());
  if (plan_.is_left_transposed) transposed_left_ = layout.Add(4 * left_count_);
  if (!IsFloat(output)) {
    float_left_ = layout.Add(4 * left_count_);
    float_right_ = layout.Add(4 * right_count_);
    float_output_ = layout.Add(4 * output.count());
  }
  return layout.size();
}

const float* BatchMatmulStep::PrepareLeft(const Memory& memory) const {
  float* left = memory.data(plan_.left);
  if (plan_.left_format.element != Element::kFloat) {
    left = reinterpret_cast<float*>(memory.scratch + float_left_);
    plan_.kernels->to_float(plan_.left_format, memory.data<void>(plan_.left), left_count_, left);
  }
  if (!plan_.is_left_transposed || left_count_ == 0) return left;
  auto* const transposed = reinterpret_cast<float*>(memory.scratch + transposed_left_);
  constexpr int64_t kLineFloats = 16;
  const int64_t blocks = CeilDiv(depth_, kLineFloats);
  workers_.ForEach(left_count_ / (row_count_ * depth_) * blocks, [&](int64_t, int64_t task) {
    const int64_t matrix = task / blocks * row_count_ * depth_, begin = task % blocks * kLineFloats;
    const int64_t end = std::min(begin + kLineFloats, depth_);
    for (int64_t row = 0; row < row_count_; ++row) {
      for (int64_t i = begin; i < end; ++i) transposed[matrix + row * depth_ + i] = left[matrix + i * row_count_ + row];
    }
  });
  return transposed;
}

void BatchMatmulStep::MultiplyBlock(const float* left, const float* right, RowRange rows, int64_t first_column,
                                    const Epilogue& epilogue, float* panels) const {
  const Kernels& kernels = *plan_.kernels;
  const int64_t column_count = std::min(block_columns_, column_count_ - first_column);
  right += first_column * (plan_.is_right_transposed ? depth_ : 1);
  GemmArguments gemm = {rows.count(), column_count, depth_, left + rows.begin * depth_, 4 * depth_, panels};
  if (!packs_right() && plan_.is_right_transposed) {
    gemm.is_in_panels = false;
    for (int64_t column = 0; column < column_count; column += kernels.lanes) {
      gemm.columns = std::min(kernels.lanes, column_count - column);
      gemm.right = right + column * depth_;
      kernels.multiply(gemm, epilogue.OffsetBy(rows.begin, first_column + column));
    }
    return;
  }
  if (!packs_right()) {
    gemm.right = right;
    gemm.right_stride = column_count_;
  } else if (plan_.is_right_transposed) {
    kernels.pack(right, 4 * depth_, column_count, depth_, PackedFormat::kF32, panels);
  } else {
    // Each row of a panel is copied as whole vectors. The surplus lanes are never stored.
    for (int64_t column = 0; column < column_count; column += kernels.panel_width) {
      const int64_t width = RoundUp(std::min(kernels.panel_width, column_count - column), kernels.lanes), offset = 0;
      kernels.gather({&offset, 1, 4 * width, 4 * column_count_}, right + column, depth_, panels + column * depth_);
    }
  }
  // A shallow GEMM is bound by its stores, which are sequential only if few rows are written at once.
  const int64_t rows_per_call = depth_ <= 16 ? Kernels::kTileRows : rows.count();
  for (int64_t row = rows.begin; row < rows.end; row += rows_per_call) {
    gemm.rows = std::min(rows_per_call, rows.end - row);
    gemm.left = left + row * depth_;
    kernels.multiply(gemm, epilogue.OffsetBy(row, first_column));
  }
}

void BatchMatmulStep::Run(const Memory& memory) {
  const float* const left = PrepareLeft(memory);
  float *right = memory.data(plan_.right), *output = memory.data(plan_.output);
  const bool is_quantized = plan_.output_format.element != Element::kFloat;
  if (is_quantized) {
    right = reinterpret_cast<float*>(memory.scratch + float_right_);
    output = reinterpret_cast<float*>(memory.scratch + float_output_);
    plan_.kernels->to_float(plan_.right_format, memory.data<void>(plan_.right), right_count_, right);
  }
  const Epilogue epilogue = {output,  Element::kFloat,  column_count_,   memory.data(plan_.bias),
                             nullptr, plan_.bounds.min, plan_.bounds.max};
  const int64_t row_blocks = CeilDiv(row_count_, block_rows_),
                blocks = row_blocks * CeilDiv(column_count_, block_columns_);
  workers_.ForEach(batch_count_ * blocks, [&](int64_t worker, int64_t task) {
    const auto [left_offset, right_offset] = batch_loops_.GetOffsets(task / blocks);
    const int64_t first_row = task % row_blocks * block_rows_;
    MultiplyBlock(left + left_offset, right + right_offset, {first_row, std::min(first_row + block_rows_, row_count_)},
                  task % blocks / row_blocks * block_columns_, epilogue.OffsetBy(task / blocks * row_count_, 0),
                  reinterpret_cast<float*>(memory.scratch + worker * worker_bytes_));
  });
  if (!is_quantized) return;
  plan_.kernels->from_float(plan_.output_format, output, batch_count_ * row_count_ * column_count_,
                            memory.data<void>(plan_.output));
}

}  // namespace tenon::xnnpack
