#include "highway/steps/fused_convolution_tiler.h"

#include <cstring>
#include <numeric>

namespace tenon::xnnpack {
namespace {

// Each is well under half of a L2 cache of 1 MiB.
constexpr int64_t kCachedTensorBytes = 384 << 10;
constexpr int64_t kMaxTileBytes = 320 << 10;
constexpr int64_t kMaxWeightBytes = 256 << 10;

// Calls `visit(layer, bytes)` for each layer but the first, with the maximum input size for a tile of `rows` output
// rows.
template <class Visit>
void ForEachBuffer(std::span<const GemmExecutor> layers, int64_t rows, const Visit& visit) {
  for (size_t layer = layers.size() - 1; layer > 0; --layer) {
    const Geometry& geometry = layers[layer].geometry();
    rows = std::min(geometry.images.height,
                    (rows - 1) * geometry.window.height.stride + geometry.window.height.effective_filter_size());
    visit(layer, rows * layers[layer - 1].line_bytes());
    rows = std::max<int64_t>(rows, 1);
  }
}

int64_t GetTileBytes(std::span<const GemmExecutor> layers, int64_t rows) {
  int64_t total = 0;
  ForEachBuffer(layers, rows, [&](size_t, int64_t bytes) { total += bytes; });
  return total;
}

}  // namespace

size_t FusedConvolutionTiler::CountProfitableLayers(std::span<const GemmExecutor> layers, int64_t workers) {
  int64_t weight_bytes = layers[0].plan().weight_bytes(), saved_bytes = 0;
  size_t count = 1;
  for (; count < std::min(layers.size(), kMaxLayers); ++count) {
    const int64_t bytes_per_worker = layers[count - 1].output_bytes() / workers;
    if (bytes_per_worker <= kCachedTensorBytes) break;
    weight_bytes += layers[count].plan().weight_bytes();
    saved_bytes += bytes_per_worker;
    // Each worker's first tile recomputes rows that the neighbouring worker also computes.
    const int64_t tile_bytes = GetTileBytes(layers.first(count + 1), 1);
    if (weight_bytes > kMaxWeightBytes || tile_bytes > std::min(kMaxTileBytes, saved_bytes / 4)) break;
  }
  return count;
}

FusedConvolutionTiler::FusedConvolutionTiler(std::span<const GemmExecutor> layers, const Workers& workers)
    : layers_(layers), workers_(workers) {
  if (layers.size() == 1) return;
  const int64_t height = layers.back().geometry().output.height;
  for (int64_t step = 64; step > 0; step /= 2) {
    if (tile_rows_ + step <= height && GetTileBytes(layers, tile_rows_ + step) <= kMaxTileBytes) tile_rows_ += step;
  }
  ScratchLayout layout;
  layout.Add(std::ranges::max_element(layers, {}, &GemmExecutor::worker_bytes)->worker_bytes());
  ForEachBuffer(layers, tile_rows_, [&](size_t layer, int64_t bytes) { buffers_[layer] = layout.Add(bytes); });
  worker_bytes_ = layout.size();
}

int64_t FusedConvolutionTiler::scratch_bytes() const {
  return layers_.size() == 1 ? layers_[0].scratch_bytes() : worker_bytes_ * workers_.count();
}

const std::byte* FusedConvolutionTiler::PrepareInputRows(TileState& state, size_t layer, RowRange required_rows) const {
  const int64_t line_bytes = layers_[layer].geometry().images.line_bytes();
  if (layer == 0) return state.image + required_rows.begin * line_bytes;
  // Windows overlap, so the previous tile's last rows may be this tile's first.
  std::byte* const buffer = state.scratch + buffers_[layer];
  const RowRange buffered_rows = std::exchange(state.buffered_rows[layer], required_rows);
  const int64_t reused_row_count = std::max<int64_t>(buffered_rows.end - required_rows.begin, 0);
  if (reused_row_count > 0)
    std::memmove(buffer, buffer + (required_rows.begin - buffered_rows.begin) * line_bytes,
                 reused_row_count * line_bytes);
  if (reused_row_count < required_rows.count()) {
    ComputeRows(state, layer - 1, {required_rows.begin + reused_row_count, required_rows.end},
                layers_[layer - 1].plan().layer.MakeEpilogue(buffer + reused_row_count * line_bytes));
  }
  return buffer;
}

void FusedConvolutionTiler::ComputeRows(TileState& state, size_t layer, RowRange rows, const Epilogue& epilogue) const {
  const Geometry& geometry = layers_[layer].geometry();
  layers_[layer].RunSerially(
      {geometry.GetTileGeometry(rows), PrepareInputRows(state, layer, geometry.GetInputRows(rows)), epilogue},
      state.scratch);
}

void FusedConvolutionTiler::Run(const void* input, const Epilogue& epilogue, const Memory& memory) const {
  plugin::ThrowIfCancelled(memory.io);
  std::byte* const scratch = memory.scratch;
  const Geometry& first = layers_.front().geometry();
  if (layers_.size() == 1) return layers_[0].RunInParallel({first, input, epilogue}, scratch);
  const OutputGeometry& output_geometry = layers_.back().geometry().output;
  const int64_t slice_count = workers_.count() / std::gcd(workers_.count(), first.batch);  // Of each image.
  workers_.ForEach(first.batch * slice_count, [&](int64_t worker, int64_t task) {
    const int64_t image = task / slice_count, slice = task % slice_count,
                  end = output_geometry.height * (slice + 1) / slice_count;
    TileState state = {static_cast<const std::byte*>(input) + image * first.images.height * first.images.line_bytes(),
                       scratch + worker * worker_bytes_};
    for (int64_t row = output_geometry.height * slice / slice_count; row < end && !IsCancelled(memory.io);
         row += tile_rows_) {
      ComputeRows(state, layers_.size() - 1, {row, std::min(row + tile_rows_, end)},
                  epilogue.OffsetBy((image * output_geometry.height + row) * output_geometry.width, 0));
    }
  });
  plugin::ThrowIfCancelled(memory.io);
}

}  // namespace tenon::xnnpack
