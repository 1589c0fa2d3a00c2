// A 3x3 convolution of stride 1 by Winograd's method, a block of tiles at a time so that all stays in the cache.
#pragma once

#include "highway/kernels/normalized_gemm.h"
#include "steps/layer.h"

namespace tenon::xnnpack {

struct WinogradPlan {
  // Output channels are computed this many at a time. It is a multiple of every panel's width.
  static constexpr int64_t kGroupChannels = 64;

  const Kernels* kernels;
  Layer layer;
  int64_t side;
  int64_t depth;  // The input's channels.
  Tensor filter;
  const std::byte* weights;          // For each group, for each plane, panels.
  NormalizedFormat normalized = {};  // Without one, they are floats.

  int64_t planes() const { return (side + 2) * (side + 2); }
  int64_t GetGroupChannelCount(int64_t first) const { return std::min(kGroupChannels, layer.channels - first); }
  // In bytes, for the group that starts at channel `first`.
  int64_t GetGroupOffset(int64_t first) const { return GetPanelBytes(first) * planes(); }
  int64_t GetPlaneSize(int64_t first) const { return GetPanelBytes(GetGroupChannelCount(first)); }
  int64_t GetPanelBytes(int64_t channels) const {
    return normalized.gemm ? normalized.gemm->GetPanelBytes(depth, channels)
                           : 4 * RoundUp(channels, kernels->lanes) * depth;
  }
};

class WinogradStep : public PlannedStep<WinogradPlan> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  void RunGroup(const WinogradTiles& inputs, int64_t channel, float* sums, const Epilogue& epilogue);
  // Each plane is encoded into the memory of the one before, which is still in the cache.
  void EncodePlanes(const WinogradTiles& inputs) const;
  void MarkNonFiniteTiles(const WinogradTiles& inputs);
  bool IsSkipped(int64_t tile) const;
  void RunTileDirectly(const Memory& memory, const float* filter, int64_t tile, float* scratch) const;

  Geometry geometry_;
  int64_t tiles_ = 0, block_tiles_ = 0;
  int64_t split_count_ = 1;                    // Into which each block's groups are divided.
  int64_t input_stride_ = 0, sum_stride_ = 0;  // Between planes.
  int64_t worker_floats_ = 0;  // Of scratch: an extra plane for the encoding, the input planes, and the planes of sums.
  // The transforms would turn an infinity into NaN, and spread it over its tile. Such tiles are computed directly.
  std::span<uint8_t> is_skipped_;  // By tile. In scratch, so valid during a run only.
  int64_t skipped_flags_offset_ = 0;
};

}  // namespace tenon::xnnpack
