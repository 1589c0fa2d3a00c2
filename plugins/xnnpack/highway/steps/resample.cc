#include "highway/steps/resample.h"

#include <cstring>
#include <utility>

namespace tenon::xnnpack {

size_t ResampleStep::Resize(Graph sized) {
  const Node node = sized.node(plan_.node);
  const Tensor input = node.input(0);
  if (input.count() == 0) DeclineShape(node, "the input is empty; expected at least 1 element");
  input_ = input.id();
  output_ = node.output().id();
  format_ = GetElementFormat(input);
  images_ = input.dim(0);
  channels_ = input.dim(3);
  rows_ = plugin::ResizeAxis(node, 1);
  columns_ = plugin::ResizeAxis(node, 2);
  workers_.SetWorkEstimate(Workers::kMoveCost * node.output().count());

  ScratchLayout layout;
  if (plan_.bilinear_kernels) layout.Add(4 * columns_.input_size * channels_);
  if (plan_.bilinear_kernels && !IsFloat(input)) {
    upper_row_ = layout.Add(4 * columns_.input_size * channels_);
    lower_row_ = layout.Add(4 * columns_.input_size * channels_);
    output_row_ = layout.Add(4 * columns_.output_size * channels_);
  }
  worker_bytes_ = layout.size();
  table_bytes_ = RoundUp(columns_.output_size * static_cast<int64_t>(sizeof(InterpolationCoordinate)), 64);
  return table_bytes_ + worker_bytes_ * workers_.count();
}

void ResampleStep::CopyRows(const Memory& memory, std::span<const InterpolationCoordinate> columns, int64_t begin,
                            int64_t end) const {
  const int64_t pixel_bytes = channels_ * GetElementSize(format_.element);
  const int64_t height = rows_.output_size, row_bytes = columns_.output_size * pixel_bytes;
  const std::byte* previous = nullptr;
  for (int64_t row = begin; row < end; ++row) {
    const int64_t source_row = row / height * rows_.input_size + rows_.GetNearestIndex(row % height);
    const std::byte* from = memory.data<std::byte>(input_) + source_row * columns_.input_size * pixel_bytes;
    std::byte* to = memory.data<std::byte>(output_) + row * row_bytes;
    if (std::exchange(previous, from) == from) {
      std::memcpy(to, to - row_bytes, row_bytes);
      continue;
    }
    for (const InterpolationCoordinate& column : columns)
      to = CopyBytes(from + column.first * pixel_bytes, pixel_bytes, to);
  }
}

void ResampleStep::BlendRows(const Memory& memory, std::span<const InterpolationCoordinate> columns, int64_t begin,
                             int64_t end, std::byte* scratch) const {
  const Kernels& kernels = *plan_.bilinear_kernels;
  const int64_t height = rows_.output_size, width = columns_.output_size;
  const int64_t input_row_size = columns_.input_size * channels_, output_row_size = width * channels_;
  const bool is_float = format_.element == Element::kFloat;
  // `buffered_row` is the row that the buffer at `buffer_offset` holds, dequantized.
  const auto read_row = [&](int64_t row, int64_t buffer_offset, int64_t& buffered_row) -> const float* {
    if (is_float) return memory.data(input_) + row * input_row_size;
    auto* const buffer = reinterpret_cast<float*>(scratch + buffer_offset);
    if (std::exchange(buffered_row, row) != row) {
      kernels.to_float(format_, memory.data<std::byte>(input_) + row * input_row_size, input_row_size, buffer);
    }
    return buffer;
  };
  auto* const intermediate = reinterpret_cast<float*>(scratch);
  for (int64_t row = begin, buffered_upper = -1, buffered_lower = -1; row < end; ++row) {
    const int64_t image_start = row / height * rows_.input_size;
    const InterpolationCoordinate source = rows_.GetBilinearCoordinate(row % height);
    const float* const upper = read_row(image_start + source.first, upper_row_, buffered_upper);
    const float* const lower = read_row(image_start + source.second, lower_row_, buffered_lower);
    float* const to =
        is_float ? memory.data(output_) + row * output_row_size : reinterpret_cast<float*>(scratch + output_row_);
    // To narrow an image much, only the pixels that are used are blended.
    if (4 * width < columns_.input_size) {
      kernels.blend_pixels(upper, columns.data(), width, channels_, intermediate);
      kernels.blend_pixels(lower, columns.data(), width, channels_, intermediate + output_row_size);
      kernels.blend_rows(intermediate, intermediate + output_row_size, source.weight, output_row_size, to);
    } else {
      kernels.blend_rows(upper, lower, source.weight, input_row_size, intermediate);
      kernels.blend_pixels(intermediate, columns.data(), width, channels_, to);
    }
    if (!is_float)
      kernels.from_float(format_, to, output_row_size, memory.data<std::byte>(output_) + row * output_row_size);
  }
}

void ResampleStep::Run(const Memory& memory) {
  const std::span columns(reinterpret_cast<InterpolationCoordinate*>(memory.scratch), columns_.output_size);
  for (int64_t x = 0; x < columns_.output_size; ++x) {
    columns[x] = plan_.bilinear_kernels ? columns_.GetBilinearCoordinate(x)
                                        : InterpolationCoordinate{columns_.GetNearestIndex(x)};
  }
  workers_.ForEachRange(images_ * rows_.output_size, [&](int64_t worker, int64_t begin, int64_t end) {
    if (!plan_.bilinear_kernels) return CopyRows(memory, columns, begin, end);
    BlendRows(memory, columns, begin, end, memory.scratch + table_bytes_ + worker * worker_bytes_);
  });
}

}  // namespace tenon::xnnpack
