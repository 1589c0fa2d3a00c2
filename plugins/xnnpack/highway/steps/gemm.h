// A convolution or fully connected layer as a GEMM, one block of rows at a time. Each block's left operand is prepared
// (im2col, depthwise convolution, quantization) just before its use, so that it stays in the cache.
#pragma once

#include <optional>

#include "highway/kernels/normalized_gemm.h"
#include "highway/steps/depthwise.h"
#include "highway/steps/im2col.h"
#include "highway/steps/padded_input_tile.h"
#include "steps/layer_filter.h"

namespace tenon::xnnpack {

struct PackedMatrix {
  const std::byte* panels;
  PackedFormat packed_format;
  int64_t depth;
  int64_t columns;                       // Of each group, like the depth.
  int64_t groups = 1, group_stride = 0;  // In columns, with those that pad its last panel.
  bool is_in_panels = true;              // As in GemmArguments, like the following.
  const float* scales = nullptr;
  const int32_t* offsets = nullptr;
  NormalizedFormat normalized = {};  // For PackedFormat::kNormalized.

  bool is_integer() const {
    return !normalized.gemm && packed_format != PackedFormat::kF32 && packed_format != PackedFormat::kBf16x2;
  }
  int64_t steps() const { return CeilDiv(depth, GetValuesPerStep(packed_format)); }
  int64_t column_bytes() const {
    if (normalized.gemm) return normalized.gemm->GetPanelBytes(depth, 1) / normalized.gemm->panel_width;
    return steps() * (packed_format == PackedFormat::kS16S8x2 ? 2 : 4);
  }
  // Of the left-hand side, whose rows hold all groups and are not padded to whole steps.
  int64_t row_values() const { return groups * depth; }
  int64_t value_bytes() const {
    return normalized.gemm ? normalized.gemm->value_bytes : 4 / GetValuesPerStep(packed_format);
  }
  int64_t row_bytes() const { return row_values() * value_bytes(); }
};

struct GemmPlan {
  const Kernels* kernels;
  Layer layer;
  PackedMatrix weights;
  bool uses_im2col = false;                // Otherwise the input is the left operand.
  std::optional<DepthwisePlan> depthwise;  // If set, computes the left operand.
  // For normalized weights: the factors of a fused MUL, followed by the layer's bias times them. May be null.
  std::shared_ptr<float[]> column_factors;

  const Layer& first_layer() const { return depthwise ? depthwise->layer : layer; }
  int64_t weight_bytes() const { return layer.channels * weights.column_bytes(); }
};

class GemmExecutor {
 public:
  // The operands of one call. `geometry` is the layer's, or that of a tile of its rows.
  struct Operands {
    const Geometry& geometry;
    const void* input;
    Epilogue epilogue;
    int64_t first_column = 0;  // The layer's column at which `epilogue` starts.
  };

  GemmExecutor(const GemmPlan& plan, const Workers& workers) : plan_(plan), workers_(workers) {}

  void Resize(Graph sized);

  const GemmPlan& plan() const { return plan_; }
  const Geometry& geometry() const { return geometry_; }
  int64_t line_bytes() const {
    return geometry_.output.width * plan_.layer.channels * GetElementSize(plan_.layer.element);
  }
  int64_t output_bytes() const { return geometry_.batch * geometry_.output.height * line_bytes(); }
  // Of scratch, for one thread and for all.
  int64_t worker_bytes() const { return worker_bytes_; }
  int64_t scratch_bytes() const { return worker_bytes_ * workers_.count(); }

  void RunInParallel(const Operands& operands, std::byte* scratch) const;
  void RunSerially(const Operands& operands, std::byte* scratch) const;

 private:
  void ChooseBlocks();
  bool CanUseInputTiles() const;
  int64_t CountBlocks(const Geometry& geometry) const;
  void RunBlock(const Operands& operands, int64_t block, int64_t column, int64_t columns, std::byte* scratch) const;
  // Each sets the left operand of `gemm`, whose right operand is already set, and computes it.
  void MultiplyInputTile(const Operands& operands, int64_t block, GemmArguments& gemm, std::byte* scratch) const;
  void MultiplyRows(const Operands& operands, int64_t block, GemmArguments& gemm, std::byte* scratch) const;
  void MultiplyNormalized(const GemmArguments& gemm, const Epilogue& epilogue, int64_t first_column,
                          std::byte* scratch) const;
  void MultiplyGroups(GemmArguments gemm, const Epilogue& epilogue) const;
  void Encode(int64_t values, GemmArguments& gemm, std::byte* scratch) const;

  const GemmPlan& plan_;
  Workers workers_;
  Geometry geometry_;  // Of the first layer.
  Im2Col im2col_;
  PaddedInputTile input_tile_;
  bool uses_input_tiles_ = false;  // Instead of im2col.
  int64_t block_rows_ = 0, task_columns_ = 0;
  int64_t rows_buffer_ = 0, encoded_rows_ = 0, worker_bytes_ = 0;  // In each worker's scratch.
};

}  // namespace tenon::xnnpack
