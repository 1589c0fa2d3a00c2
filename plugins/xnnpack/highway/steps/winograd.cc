#include "highway/steps/winograd.h"

#include <atomic>

#include "steps/constants.h"

namespace tenon::xnnpack {
namespace {

// An odd number of cache lines, so that the planes map to different cache sets, including one vector of padding.
int64_t GetPlaneStride(int64_t floats) { return (CeilDiv(floats, 16) + 1) / 2 * 32 + 16; }

}  // namespace

size_t WinogradStep::Resize(Graph sized) {
  const int64_t channels = plan_.layer.channels, group = plan_.GetGroupChannelCount(0);
  geometry_ = Geometry(plan_.layer, sized);
  tiles_ = geometry_.batch * CeilDiv(geometry_.output.height, plan_.side) * CeilDiv(geometry_.output.width, plan_.side);
  const int64_t weight_count = plan_.planes() * plan_.depth * channels;
  workers_.SetWorkEstimate(static_cast<double>(tiles_) * static_cast<double>(weight_count));

  // A block's planes should fit the L2 cache, unless the weights are so large that passes over them cost
  // more.
  const int64_t tile_bytes = 4 * plan_.planes() * (plan_.depth + group);
  const NormalizedGemm* const normalized = plan_.normalized.gemm;
  const int64_t tile_rows = normalized ? normalized->tile_rows : Kernels::kTileRows;
  const int64_t target_tiles =
      weight_count > (1 << 19) ? 60 : std::clamp<int64_t>((240 << 10) / tile_bytes, 12, 48) / tile_rows * tile_rows;
  int64_t blocks = CeilDiv(tiles_, target_tiles);
  const int64_t workers = workers_.count(), groups = CeilDiv(channels, WinogradPlan::kGroupChannels);
  split_count_ = blocks < 2 * workers ? std::min(groups, workers) : 1;
  if (split_count_ < workers && blocks < 8 * workers) blocks = RoundUp(blocks, workers);
  block_tiles_ = CeilDiv(tiles_, blocks);

  const int64_t encoded_floats = normalized ? normalized->GetRowBytes(plan_.depth, block_tiles_) / 4 : 0;
  input_stride_ = GetPlaneStride(std::max(block_tiles_ * plan_.depth, encoded_floats));
  sum_stride_ = GetPlaneStride(block_tiles_ * group);
  worker_floats_ = input_stride_ + plan_.planes() * (input_stride_ + sum_stride_);
  skipped_flags_offset_ = 4 * workers * worker_floats_;
  return skipped_flags_offset_ + tiles_;
}

// Every input of a tile has a part in one of the four corner planes.
void WinogradStep::MarkNonFiniteTiles(const WinogradTiles& inputs) {
  if (plan_.layer.element != Element::kFloat) return;
  const int64_t column_offset = (plan_.side + 1) * input_stride_, row_offset = (plan_.side + 2) * column_offset;
  for (int64_t tile = 0; tile < inputs.count; ++tile) {
    if (!plan_.kernels->are_finite(inputs.planes + tile * plan_.depth, plan_.depth,
                                   {0, column_offset, row_offset, row_offset + column_offset})) {
      std::atomic_ref(is_skipped_[inputs.first + tile]).store(1, std::memory_order_relaxed);
    }
  }
}

// Workers that split a block's groups mark the same tiles.
bool WinogradStep::IsSkipped(int64_t tile) const {
  return std::atomic_ref(is_skipped_[tile]).load(std::memory_order_relaxed) != 0;
}

void WinogradStep::EncodePlanes(const WinogradTiles& inputs) const {
  for (int64_t plane = 0; plane < plan_.planes(); ++plane) {
    float* const values = inputs.planes + plane * input_stride_;
    plan_.normalized.gemm->encode_rows({values, inputs.count, plan_.depth, plan_.depth},
                                       plan_.normalized.row_depth_scales,
                                       reinterpret_cast<std::byte*>(values - input_stride_));
  }
}

void WinogradStep::RunTileDirectly(const Memory& memory, const float* filter, int64_t tile, float* scratch) const {
  const Layer& layer = plan_.layer;
  const OutputGeometry& output_geometry = geometry_.output;
  const TileCorner corner(output_geometry, plan_.side, tile);
  for (int64_t y = corner.y; y < std::min(corner.y + plan_.side, output_geometry.height); ++y) {
    for (int64_t x = corner.x; x < std::min(corner.x + plan_.side, output_geometry.width); ++x) {
      auto* end = reinterpret_cast<std::byte*>(scratch);
      for (int64_t row = 0; row < 3; ++row) {
        end = geometry_.CopyPadded(memory.data(layer.input), corner.image, y + row - output_geometry.top,
                                   x - output_geometry.left, 3, end);
      }
      const Epilogue epilogue = layer.MakeOutputEpilogue(memory).OffsetBy(
          (corner.image * output_geometry.height + y) * output_geometry.width + x, 0);
      for (int64_t channel = 0; channel < layer.channels; ++channel) {
        float sum = 0;
        plan_.kernels->dots(scratch, filter + channel * 9 * plan_.depth, 9 * plan_.depth, 1, &sum);
        sum += epilogue.bias[channel] + (epilogue.addend ? static_cast<const float*>(epilogue.addend)[channel] : 0);
        static_cast<float*>(epilogue.data)[channel] = std::clamp(sum, epilogue.min, epilogue.max);
      }
    }
  }
}

void WinogradStep::RunGroup(const WinogradTiles& inputs, int64_t channel, float* sums, const Epilogue& epilogue) {
  const int64_t columns = plan_.GetGroupChannelCount(channel), depth = plan_.depth;
  const std::byte* weights = plan_.weights + plan_.GetGroupOffset(channel);
  const int64_t plane_bytes = plan_.GetPlaneSize(channel);
  for (int64_t plane = 0; plane < plan_.planes(); ++plane, weights += plane_bytes) {
    const float* const rows = inputs.planes + plane * input_stride_;
    const Epilogue to_sums = {sums + plane * sum_stride_, Element::kFloat, columns};
    if (const NormalizedGemm* const normalized = plan_.normalized.gemm) {
      normalized->multiply(
          {inputs.count, columns, depth, reinterpret_cast<const std::byte*>(rows - input_stride_), weights}, to_sums);
    } else {
      plan_.kernels->multiply({inputs.count, columns, depth, rows, 4 * depth, weights}, to_sums);
    }
  }
  for (int64_t begin = 0, end = 0; end <= inputs.count; ++end) {
    if (end < inputs.count && !IsSkipped(inputs.first + end)) continue;
    plan_.kernels->winograd_output(
        {plan_.side, inputs.first + begin, end - begin, sums + begin * columns, sum_stride_, columns}, geometry_.output,
        epilogue.OffsetBy(0, channel));
    begin = end + 1;
  }
}

void WinogradStep::Run(const Memory& memory) {
  const Images images = geometry_.BindImages(memory.data<void>(plan_.layer.input));
  const Epilogue epilogue = plan_.layer.MakeOutputEpilogue(memory);
  is_skipped_ = std::span(reinterpret_cast<uint8_t*>(memory.scratch + skipped_flags_offset_), tiles_);
  std::ranges::fill(is_skipped_, 0);
  const int64_t blocks = CeilDiv(tiles_, block_tiles_);
  const int64_t groups = CeilDiv(plan_.layer.channels, WinogradPlan::kGroupChannels);
  const auto get_worker_scratch = [&](int64_t worker) {
    return reinterpret_cast<float*>(memory.scratch) + worker * worker_floats_;
  };
  workers_.ForEach(split_count_ * blocks, [&](int64_t worker, int64_t task) {
    const int64_t first = task % blocks * block_tiles_, split = task / blocks;
    float* const planes = get_worker_scratch(worker) + input_stride_;
    const WinogradTiles inputs = {plan_.side, first,         std::min(block_tiles_, tiles_ - first),
                                  planes,     input_stride_, plan_.depth};
    plan_.kernels->winograd_input(images, geometry_.output, inputs);
    MarkNonFiniteTiles(inputs);
    if (plan_.normalized.gemm) EncodePlanes(inputs);
    for (int64_t group = groups * split / split_count_; group < groups * (split + 1) / split_count_; ++group) {
      RunGroup(inputs, group * WinogradPlan::kGroupChannels, planes + plan_.planes() * input_stride_, epilogue);
    }
  });
  if (std::ranges::count(is_skipped_, 1) == 0) return;
  const FloatValues filter(plan_.filter);
  workers_.ForEach(tiles_, [&](int64_t worker, int64_t tile) {
    if (is_skipped_[tile]) RunTileDirectly(memory, filter.data(), tile, get_worker_scratch(worker));
  });
}

}  // namespace tenon::xnnpack
