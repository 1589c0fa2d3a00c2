#include "highway/steps/gemm.h"

namespace tenon::xnnpack {
namespace {

// Weights up to this size stay in the L2 cache from one block to the next.
constexpr int64_t kCachedWeightBytes = 192 << 10;

}  // namespace

void GemmExecutor::ChooseBlocks() {
  const int64_t rows = geometry_.pixels(), columns = plan_.layer.channels, workers = workers_.count();
  const int64_t row_bytes = plan_.weights.depth * plan_.weights.value_bytes();
  const bool weights_cached = plan_.weight_bytes() <= kCachedWeightBytes;
  // Small blocks keep rows in the L1 cache. Large ones make fewer passes over the weights.
  const int64_t target_rows = weights_cached
                                  ? std::clamp<int64_t>((16 << 10) / std::max(row_bytes, 4 * columns), 24, 192)
                                  : std::clamp<int64_t>((256 << 10) / row_bytes, 48, 288);
  int64_t blocks = CeilDiv(rows, target_rows);
  // Splitting rows makes each worker read all the weights. Splitting columns moves the activations between cores, which
  // costs several times as much for each byte.
  const int64_t activation_bytes = rows * (plan_.weights.row_values() + columns) * GetElementSize(plan_.layer.element);

  const bool splits_rows = rows >= 12 * workers && (weights_cached || plan_.weight_bytes() < 5 * activation_bytes);
  const bool splits_columns = blocks < 4 * workers && !splits_rows;
  if (!splits_columns && blocks < 8 * workers) blocks = RoundUp(blocks, workers);
  const NormalizedGemm* const normalized = plan_.weights.normalized.gemm;
  block_rows_ = RoundUp(CeilDiv(rows, blocks), normalized ? normalized->tile_rows : Kernels::kTileRows);
  task_columns_ = RoundUp(CeilDiv(plan_.weights.columns, splits_columns ? workers : 1), plan_.kernels->panel_width);
}

// An input tile takes one GEMM for each output row, so it needs long rows and weights that stay in the cache.
bool GemmExecutor::CanUseInputTiles() const {
  if (plan_.weights.normalized.gemm) return false;  // It needs the norm of each whole window.
  if (!plan_.uses_im2col || plan_.weights.groups > 1 || plan_.weight_bytes() > kCachedWeightBytes) return false;
  const WindowAxis& columns = geometry_.window.width;
  return geometry_.output.width >= 8 && columns.stride <= columns.filter_size &&
         columns.effective_filter_size() <= geometry_.images.width &&
         CountAdjacentTaps(columns) * geometry_.images.channels % GetValuesPerStep(plan_.weights.packed_format) == 0;
}

void GemmExecutor::Resize(Graph sized) {
  const Layer& layer = plan_.layer;
  const int64_t depth = plan_.weights.depth;
  geometry_ = layer.is_matrix ? Geometry::FromRowCount(sized.tensor(layer.output).count() / layer.channels)
                              : Geometry(plan_.first_layer(), sized);
  if (!layer.is_matrix && !plan_.depthwise &&
      geometry_.images.channels * geometry_.window.tap_count() != plan_.weights.row_values()) {
    DeclineShape(sized.node(layer.node),
                 "the convolution is grouped, but was compiled as ungrouped; declare the input's channel count");
  }
  // With few rows, reading the weights dominates.
  workers_.SetWorkEstimate(static_cast<double>(std::max<int64_t>(geometry_.pixels(), 4)) *
                           static_cast<double>(layer.channels * (depth + 8)));
  ChooseBlocks();

  uses_input_tiles_ = CanUseInputTiles();
  if (uses_input_tiles_) {
    input_tile_.Resize(geometry_, plan_.weights.value_bytes(), workers_.count());
  } else if (plan_.uses_im2col) {
    im2col_.Resize(geometry_, plan_.weights.value_bytes());
  }

  const int64_t values = uses_input_tiles_ ? input_tile_.max_value_count() : block_rows_ * plan_.weights.row_values();
  ScratchLayout layout;
  if (plan_.depthwise || plan_.uses_im2col) rows_buffer_ = layout.Add(values * GetElementSize(layer.element));
  if (const NormalizedGemm* const normalized = plan_.weights.normalized.gemm) {
    encoded_rows_ = layout.Add(normalized->GetRowBytes(depth, block_rows_));
  } else if (plan_.weights.packed_format != PackedFormat::kF32) {
    encoded_rows_ = layout.Add(values * plan_.weights.value_bytes());
  }
  worker_bytes_ = layout.size();
}

int64_t GemmExecutor::CountBlocks(const Geometry& geometry) const {
  return uses_input_tiles_ ? input_tile_.CountTiles(geometry) : CeilDiv(geometry.pixels(), block_rows_);
}

// A row's last step may read integers from the next row. Their weights are 0.
void GemmExecutor::Encode(int64_t values, GemmArguments& gemm, std::byte* scratch) const {
  if (gemm.packed_format == PackedFormat::kF32) return;
  const Layer& layer = plan_.layer;
  std::byte* const encoded = scratch + encoded_rows_;
  const void* const rows = std::exchange(gemm.left, encoded);
  plan_.kernels->encode(rows, layer.element, layer.input_zero_point, values, gemm.packed_format, encoded);
}

void GemmExecutor::MultiplyInputTile(const Operands& operands, int64_t block, GemmArguments& gemm,
                                     std::byte* scratch) const {
  const PaddedInputTile::OutputRange range =
      input_tile_.Copy(operands.geometry, operands.input, block, scratch + rows_buffer_);
  gemm.rows = range.positions;
  gemm.left = scratch + rows_buffer_;
  gemm.left_stride = input_tile_.position_stride();
  gemm.segment_offsets = input_tile_.segment_offsets();
  Encode(range.values, gemm, scratch);
  for (int64_t line = 0; line < range.lines; ++line) {
    plan_.kernels->multiply(gemm, operands.epilogue.OffsetBy(range.first + line * geometry_.output.width, 0));
    gemm.left = static_cast<const std::byte*>(gemm.left) + input_tile_.line_stride();
  }
}

void GemmExecutor::MultiplyRows(const Operands& operands, int64_t block, GemmArguments& gemm,
                                std::byte* scratch) const {
  const auto& [geometry, input, epilogue, first_column] = operands;
  const int64_t first = block * block_rows_, count = std::min(block_rows_, geometry.pixels() - first);
  std::byte* const rows_buffer = scratch + rows_buffer_;
  gemm.rows = count;
  gemm.left = rows_buffer;
  gemm.left_stride = plan_.weights.row_bytes();
  if (const auto& depthwise = plan_.depthwise) {
    plan_.kernels->depthwise(geometry.BindImages(input), depthwise->filter, geometry.output, first, count,
                             depthwise->layer.MakeEpilogue(rows_buffer));
  } else if (plan_.uses_im2col) {
    im2col_.Gather(*plan_.kernels, geometry, input, first, count, rows_buffer);
  } else {
    gemm.left =
        static_cast<const std::byte*>(input) + first * plan_.weights.row_values() * GetElementSize(plan_.layer.element);
  }
  if (plan_.weights.normalized.gemm)
    return MultiplyNormalized(gemm, epilogue.OffsetBy(first, 0), first_column, scratch);
  Encode(count * plan_.weights.row_values(), gemm, scratch);
  MultiplyGroups(gemm, epilogue.OffsetBy(first, 0));
}

void GemmExecutor::MultiplyNormalized(const GemmArguments& gemm, const Epilogue& epilogue, int64_t first_column,
                                      std::byte* scratch) const {
  const NormalizedFormat& format = plan_.weights.normalized;
  const int64_t depth = plan_.weights.depth;
  std::byte* const rows = scratch + encoded_rows_;
  format.gemm->encode_rows({static_cast<const float*>(gemm.left), gemm.rows, depth, depth}, format.row_depth_scales,
                           rows);
  format.gemm->multiply({gemm.rows, gemm.columns, depth, rows, static_cast<const std::byte*>(gemm.right),
                         plan_.column_factors ? plan_.column_factors.get() + first_column : nullptr},
                        epilogue);
}

// A group's part of a row is some of the channels of each tap.
void GemmExecutor::MultiplyGroups(GemmArguments gemm, const Epilogue& epilogue) const {
  const PackedMatrix& weights = plan_.weights;
  if (weights.groups == 1) return plan_.kernels->multiply(gemm, epilogue);
  if (plan_.uses_im2col) gemm.segment_offsets = im2col_.taps();
  const int64_t segment_bytes = weights.depth / std::ssize(gemm.segment_offsets) * weights.value_bytes();
  for (int64_t group = 0; group < weights.groups; ++group) {
    plan_.kernels->multiply(gemm, epilogue.OffsetBy(0, group * weights.columns));
    gemm.left = static_cast<const std::byte*>(gemm.left) + segment_bytes;
    gemm.right = static_cast<const std::byte*>(gemm.right) + weights.group_stride * weights.column_bytes();
    if (gemm.column_scales) gemm.column_scales += weights.columns;
    if (gemm.column_offsets) gemm.column_offsets += weights.group_stride;
  }
}

void GemmExecutor::RunBlock(const Operands& operands, int64_t block, int64_t column, int64_t columns,
                            std::byte* scratch) const {
  const PackedMatrix& weights = plan_.weights;
  GemmArguments gemm = {.columns = std::min(columns, weights.columns - column),
                        .steps = weights.steps(),
                        .right = weights.panels + column * weights.column_bytes(),
                        .packed_format = weights.packed_format,
                        .is_in_panels = weights.is_in_panels,
                        .column_scales = weights.scales ? weights.scales + column : nullptr,
                        .column_offsets = weights.offsets ? weights.offsets + column : nullptr};
  const Operands task_operands = {operands.geometry, operands.input, operands.epilogue.OffsetBy(0, column), column};
  uses_input_tiles_ ? MultiplyInputTile(task_operands, block, gemm, scratch)
                    : MultiplyRows(task_operands, block, gemm, scratch);
}

void GemmExecutor::RunSerially(const Operands& operands, std::byte* scratch) const {
  for (int64_t block = 0, blocks = CountBlocks(operands.geometry); block < blocks; ++block) {
    RunBlock(operands, block, 0, plan_.weights.columns, scratch);
  }
}

void GemmExecutor::RunInParallel(const Operands& operands, std::byte* scratch) const {
  if (workers_.count() == 1) return RunSerially(operands, scratch);
  const int64_t blocks = CountBlocks(operands.geometry);
  // Blocks vary fastest, so that a worker tends to keep to its own part of the weights.
  workers_.ForEach(CeilDiv(plan_.weights.columns, task_columns_) * blocks, [&](int64_t worker, int64_t task) {
    RunBlock(operands, task % blocks, task / blocks * task_columns_, task_columns_, scratch + worker * worker_bytes_);
  });
}

}  // namespace tenon::xnnpack
