#include "highway/steps/transposed_convolution.h"

namespace tenon::xnnpack {
namespace {

// An image of one column has the layout of one row, and so do the phases of its filter unless their taps are padded.
// As a row it takes one GEMM for each phase, instead of one for each pixel.
void TransposeSingleColumn(Geometry& geometry, PackedFormat packed_format) {
  auto& [rows, columns] = geometry.window;
  if (geometry.images.width != 1 || geometry.output.width != 1 || columns.filter_size != 1 || columns.stride != 1 ||
      geometry.images.channels % GetValuesPerStep(packed_format) != 0) {
    return;
  }
  std::swap(rows, columns);
  std::swap(geometry.images.height, geometry.images.width);
  std::swap(geometry.output.height, geometry.output.width);
  std::swap(geometry.output.top, geometry.output.left);
}

}  // namespace

size_t TransposedConvolutionStep::Resize(Graph sized) {
  geometry_ = Geometry(plan_.layer, sized);
  TransposeSingleColumn(geometry_, plan_.phases[0].packed_format);
  const auto& [rows, columns] = geometry_.window;
  if (rows.padding_before < 0 || columns.padding_before < 0)
    DeclineShape(sized.node(plan_.layer.node),
                 "the padding is " + std::to_string(std::min(rows.padding_before, columns.padding_before)) +
                     "; expected at least 0");
  const PackedMatrix& weights = plan_.phases[0];
  workers_.SetWorkEstimate(static_cast<double>(geometry_.pixels()) *
                           static_cast<double>(plan_.layer.channels * (weights.depth + 8)));

  constexpr int64_t kMaxPhasePixels = 96;
  const int64_t phase_width = CeilDiv(geometry_.output.width, columns.stride);
  const int64_t phase_pixels = RoundUp(CeilDiv(phase_width, CeilDiv(phase_width, kMaxPhasePixels)), Kernels::kTileRows);
  segment_width_ = std::min(phase_pixels * columns.stride, geometry_.output.width);
  tile_width_ = std::min(phase_pixels, phase_width) + GetPhaseTapCount(columns, 0);
  const int64_t row_values = tile_width_ * geometry_.images.channels, row_count = GetPhaseTapCount(rows, 0);
  tile_row_offsets_.clear();
  for (int64_t row = 0; row < row_count; ++row) tile_row_offsets_.push_back(row * row_values * weights.value_bytes());

  ScratchLayout layout;
  layout.Add(row_count * row_values * GetElementSize(plan_.layer.element));
  if (plan_.layer.element != Element::kFloat)
    encoded_tile_ = layout.Add(row_count * row_values * weights.value_bytes());
  if (plan_.dequantized_input) float_segment_ = layout.Add(4 * segment_width_ * plan_.layer.channels);
  worker_bytes_ = layout.size();
  return worker_bytes_ * workers_.count();
}

const std::byte* TransposedConvolutionStep::LoadTile(const Memory& memory, int64_t image, int64_t y, int64_t x,
                                                     int64_t row_count, std::byte* scratch) const {
  const Layer& layer = plan_.layer;
  std::byte* end = scratch;
  for (int64_t row = 0; row < row_count; ++row) {
    end = geometry_.CopyPadded(memory.data<void>(layer.input), image, y + row, x, tile_width_, end);
  }
  if (layer.element == Element::kFloat) return scratch;
  std::byte* const encoded = scratch + encoded_tile_;
  if (plan_.dequantized_input) {
    plan_.kernels->to_float(*plan_.dequantized_input, scratch, end - scratch, reinterpret_cast<float*>(encoded));
  } else {
    plan_.kernels->encode(scratch, layer.element, layer.input_zero_point, end - scratch, plan_.phases[0].packed_format,
                          encoded);
  }
  return encoded;
}

// On each axis, output `x` takes tap `phase + j * stride` from input `(x + before) / stride - j`.
void TransposedConvolutionStep::ComputeSegment(const Memory& memory, int64_t line, int64_t first_x,
                                               std::byte* scratch) const {
  const Layer& layer = plan_.layer;
  const auto& [rows, columns] = geometry_.window;
  const OutputGeometry& output_geometry = geometry_.output;
  const int64_t padded_y = line % output_geometry.height + rows.padding_before,
                row_phase = std::min(padded_y % rows.stride, rows.filter_size);
  const int64_t row_taps = GetPhaseTapCount(rows, row_phase);
  const int64_t tile_x = (first_x + columns.padding_before) / columns.stride - GetPhaseTapCount(columns, 0) + 1;
  const std::byte* const tile =
      LoadTile(memory, line / output_geometry.height, padded_y / rows.stride - row_taps + 1, tile_x, row_taps, scratch);

  const int64_t width = std::min(segment_width_, output_geometry.width - first_x);
  const Epilogue output = layer.MakeOutputEpilogue(memory).OffsetBy(line * output_geometry.width + first_x, 0);
  const Epilogue segment = plan_.dequantized_input
                               ? Epilogue{scratch + float_segment_, Element::kFloat, layer.channels, layer.bias}
                               : output;
  for (int64_t x = 0; x < std::min(width, columns.stride); ++x) {
    const int64_t padded_x = first_x + x + columns.padding_before,
                  phase = std::min(padded_x % columns.stride, columns.filter_size);
    const PackedMatrix& weights = plan_.phases[row_phase * GetPhaseCount(columns) + phase];
    const int64_t pixel_bytes = geometry_.images.channels * weights.value_bytes();
    const int64_t input_x = padded_x / columns.stride - GetPhaseTapCount(columns, phase) + 1;
    Epilogue epilogue = segment.OffsetBy(x, 0);
    epilogue.stride *= columns.stride;
    plan_.kernels->multiply({.rows = CeilDiv(width - x, columns.stride),
                             .columns = layer.channels,
                             .steps = weights.steps(),
                             .left = tile + (input_x - tile_x) * pixel_bytes,
                             .left_stride = pixel_bytes,
                             .right = weights.panels,
                             .packed_format = weights.packed_format,
                             .segment_offsets = std::span(tile_row_offsets_).first(std::max<int64_t>(row_taps, 1)),
                             .column_scales = weights.scales,
                             .column_offsets = weights.offsets},
                            epilogue);
  }
  if (!plan_.dequantized_input) return;
  plan_.kernels->from_float({.element = layer.element, .min = output.min, .max = output.max},
                            static_cast<const float*>(segment.data), width * layer.channels, output.data);
}

void TransposedConvolutionStep::Run(const Memory& memory) {
  const int64_t segment_count = CeilDiv(geometry_.output.width, segment_width_);
  workers_.ForEach(geometry_.batch * geometry_.output.height * segment_count, [&](int64_t worker, int64_t task) {
    ComputeSegment(memory, task / segment_count, task % segment_count * segment_width_,
                   memory.scratch + worker * worker_bytes_);
  });
}

}  // namespace tenon::xnnpack
