// Runs consecutive convolutions on one tile of rows at a time. The intermediate tensors are never materialized: each is
// a buffer of a few rows, which stays in the L2 cache.
#pragma once

#include <array>
#include <span>

#include "highway/steps/gemm.h"

namespace tenon::xnnpack {

class FusedConvolutionTiler {
 public:
  static constexpr size_t kMaxLayers = 8;

  // The number of leading `layers` that run faster when fused. At least 1.
  static size_t CountProfitableLayers(std::span<const GemmExecutor> layers, int64_t workers);

  FusedConvolutionTiler(std::span<const GemmExecutor> layers, const Workers& workers);

  std::span<const GemmExecutor> layers() const { return layers_; }
  int64_t scratch_bytes() const;
  void Run(const void* input, const Epilogue& epilogue, const Memory& memory) const;

 private:
  // One worker's progress through one image.
  struct TileState {
    const std::byte* image;
    std::byte* scratch;
    std::array<RowRange, kMaxLayers> buffered_rows = {};  // Of each layer's input.
  };

  // Computes `rows` of a layer's output, after the input rows that they need from the preceding layers.
  void ComputeRows(TileState& state, size_t layer, RowRange rows, const Epilogue& epilogue) const;
  // Returns the address of `required_rows` of a layer's input, computing those that are not buffered.
  const std::byte* PrepareInputRows(TileState& state, size_t layer, RowRange required_rows) const;

  std::span<const GemmExecutor> layers_;
  Workers workers_;
  int64_t tile_rows_ = 1;  // Of the last layer.
  // The offset of each layer's input buffer in a worker's scratch.
  std::array<int64_t, kMaxLayers> buffers_ = {};
  int64_t worker_bytes_ = 0;
};

}  // namespace tenon::xnnpack
