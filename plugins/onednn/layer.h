// A convolution or fully connected layer, as GEMMs over tiles whose sizes do not depend on the input's.
#pragma once

#include <vector>

#include "im2col.h"
#include "tenon/plugin/loops.hpp"
#include "tenon/plugin/query.hpp"
#include "tenon/plugin/weights.hpp"

namespace tenon::onednn {

plugin::UnsupportedReason GetUnsupportedReason(plugin::Node node);

class Layer {
 public:
  Layer(plugin::Node node, const Arithmetic& arithmetic);

  // For each worker.
  size_t scratch_bytes() const { return left_bytes() + sums_bytes() + slicing_bytes() + library_scratch_bytes_; }
  void Run(const TenonThreads& threads, const Im2Col& im2col, const void* input, void* output,
           std::byte* scratch) const;

 private:
  static constexpr int64_t kLargeTileRows = 64, kSmallTileRows = 8, kMaxColumns = 256;

  int64_t row_bytes() const { return slice_count_ * slice_bytes_; }
  // A tile's rows, laid out as [slices, kLargeTileRows, slice_bytes_].
  size_t left_bytes() const { return kLargeTileRows * row_bytes(); }
  size_t sums_bytes() const { return kLargeTileRows * group_columns_ * 4; }
  // The totals over the slices, then one row before it is sliced.
  size_t slicing_bytes() const { return slice_count_ == 1 ? 0 : 2 * sums_bytes() + row_bytes(); }
  size_t tile_bytes() const { return plugin::RoundUp(large_tile_gemm_.packed_bytes(), 64); }
  bool is_quantized() const { return &arithmetic_ == &kInt8; }

  void PackWeights(plugin::Node node);
  void PackTiles(const void* weights, std::byte* tiles) const;
  void PrepareIntegers(plugin::Node node);
  // Writes im2col rows `first` to `first + count` at the start of `scratch`.
  void EncodeTile(const Im2Col& im2col, const void* input, int64_t first, int64_t count, std::byte* scratch) const;
  // Multiplies the `count` rows at the start of `scratch` by one group of columns.
  void RunTile(int64_t first, int64_t count, int64_t group, void* output, std::byte* scratch) const;

  const Arithmetic& arithmetic_;
  int64_t columns_, depth_;
  int64_t slice_count_, slice_bytes_;  // Of a row.
  int64_t group_count_, group_columns_;
  Matmul large_tile_gemm_, small_tile_gemm_;
  size_t library_scratch_bytes_;
  plugin::PackedWeights packed_weights_;
  const std::byte* tiles_ = nullptr;  // Of weights, by group and then by slice.
  std::vector<int8_t> padding_;
  std::vector<float> bias_, scales_;
  std::vector<int32_t> offsets_;
  plugin::ActivationBounds bounds_;
};

}  // namespace tenon::onednn
