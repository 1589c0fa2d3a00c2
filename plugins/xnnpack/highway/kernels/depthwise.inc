// Depthwise convolution, a few neighbouring pixels at a time, which share most of what they load.

// Pixels of one output row. They are adjacent, or for FilterRun `column_dilation` apart.
template <class In>
struct PixelRun {
  const In* image;
  int64_t y, x;  // Of the first window's corner in the image. Either may be outside it.
  int64_t count;
  int64_t output_row;
};

// If `is_flat`, fills the vector with copies of its first `channels` lanes, which are a power of two.
template <class Vector>
HWY_INLINE Vector RepeatLanes(Vector values, bool is_flat, int64_t channels) {
  if (!is_flat) return values;
  const Ints lanes = hn::And(hn::Iota(kInts, 0), hn::Set(kInts, static_cast<int32_t>(channels - 1)));
  return hn::TableLookupLanes(values, hn::IndicesFromVec(hn::DFromV<Vector>(), lanes));
}

// For each output channel from `first`, the lane that holds its input.
HWY_INLINE auto GetSourceLanes(int64_t first, int64_t multiplier) {
  const Floats middles = hn::Iota(kFloats, static_cast<float>(first % multiplier) + 0.5f);
  return hn::IndicesFromVec(kFloats, hn::ConvertTo(kInts, middles / Splat(static_cast<float>(multiplier))));
}

#include "highway/kernels/depthwise_bytes.inc"

// For a filter of 3 by 3 that is flat, and windows that pass no edge.
template <class In>
void FilterFlat(const Images& images, const DepthwiseFilter& filter, const PixelRun<In>& run, const Epilogue& epilogue) {
  const int64_t channels = images.channels, row_size = images.width * channels, end = run.count * channels;
  const In* const corner = run.image + run.y * row_size + run.x * channels;
  const Floats zero_point = Splat(static_cast<float>(images.zero_point)), bias = RepeatLanes(Load(epilogue.bias), true, channels);
  const WriterFor<In> write(epilogue.OffsetBy(run.output_row, 0));
  Floats weights[9];
  TENON_UNROLLED
  for (int tap = 0; tap < 9; ++tap) weights[tap] = RepeatLanes(Load(filter.values + tap * channels), true, channels);
  for (int64_t i = 0; i < end; i += kLanes) {
    Floats sums = bias;
    TENON_UNROLLED
    for (int tap = 0; tap < 9; ++tap) {
      sums = hn::MulAdd(LoadAsFloat(corner + tap / 3 * row_size + tap % 3 * channels + i, zero_point), weights[tap], sums);
    }
    write(sums, i, end - i);
  }
}

#include "highway/kernels/depthwise_sliding.inc"

// Calls `filter_run(run)` until all pixels are done. It returns how many of the run it has taken.
template <class In, class FilterSome>
HWY_INLINE void ForEachRun(const Images& images, const DepthwiseFilter& filter, const OutputGeometry& output_geometry, int64_t first, int64_t count,
                        const FilterSome& filter_run) {
  int64_t x = first % output_geometry.width, y = first / output_geometry.width % output_geometry.height, image = first / output_geometry.width / output_geometry.height;
  for (int64_t done = 0; done < count;) {
    const int64_t taken = filter_run(PixelRun<In>{
        .image = static_cast<const In*>(images.data) + image * images.height * images.width * images.channels,
        .y = y * filter.row_stride - output_geometry.top,
        .x = x * filter.column_stride - output_geometry.left,
        .count = std::min(count - done, output_geometry.width - x),
        .output_row = done});
    done += taken;
    if ((x += taken) < output_geometry.width) continue;
    x = 0;
    if (++y < output_geometry.height) continue;
    y = 0;
    ++image;
  }
}

// `kWidth` is the filter's, or kAnyWidth.
template <class In, int kWidth, int kStride>
void FilterPixels(const Images& images, const DepthwiseFilter& filter, const OutputGeometry& output_geometry, int64_t first, int64_t count,
                  const Epilogue& epilogue) {
  constexpr int kLong = 8, kShort = 4;
  constexpr bool kSupportsMultiplier = std::is_same_v<In, float> && kWidth != kAnyWidth;
  const int64_t dilation = filter.column_dilation, run_width = ((kLong - 1) * kStride + filter.width - 1) * dilation + 1;
  const auto filter_run = [&](const PixelRun<In>& run) {
    if (kSupportsMultiplier && filter.multiplier > 1) {
      FilterRun<In, kWidth, kStride, kLong, true, kSupportsMultiplier>(images, filter, run, epilogue);
    } else if (run.count >= kLong && run.x >= 0 && run.x + run_width <= images.width) {
      FilterRun<In, kWidth, kStride, kLong, false>(images, filter, run, epilogue);
    } else if (run.count > kShort) {
      FilterRun<In, kWidth, kStride, kLong, true>(images, filter, run, epilogue);
    } else {
      FilterRun<In, kWidth, kStride, kShort, true>(images, filter, run, epilogue);
    }
  };
  const bool is_flat = kWidth == 3 && filter.height == 3 && dilation == 1 && filter.row_dilation == 1 && filter.IsFlat(kLanes);
  ForEachRun<In>(images, filter, output_geometry, first, count, [&](PixelRun<In> run) {
    if (is_flat && run.x >= 0 && run.x + 3 <= images.width && run.y >= 0 && run.y + 3 <= images.height) {
      run.count = std::min(run.count, images.width - run.x - 2);
      FilterFlat(images, filter, run, epilogue);
      return run.count;
    }
    if (dilation == 1 && filter.multiplier == 1 && run.count >= kLong && run.x >= 0 && run.x + run_width <= images.width) {
      run.count = std::min(run.count, (images.width - run.x - filter.width) / kStride + 1) / kLong * kLong;
      filter_run(run);
      return run.count;
    }
    // Outputs that are `dilation` apart share their inputs, so the pixels form that many interleaved runs.
    run.count = std::min(run.count, kLong * dilation);
    for (int64_t phase = 0; phase < std::min(dilation, run.count); ++phase)
      filter_run({run.image, run.y, run.x + phase * kStride, CountSteps(run.count - phase, dilation), run.output_row + phase});
    return run.count;
  });
}

#include "highway/kernels/depthwise_generic.inc"

template <class In>
auto ChooseFilter(const DepthwiseFilter& filter, const OutputGeometry& output_geometry) {
  const bool has_sliding_kernel = filter.column_stride <= 2 && (std::is_same_v<In, float> ? filter.multiplier > 0 : filter.multiplier == 1);
  if (!has_sliding_kernel || output_geometry.width == 1) return &FilterGenericPixels<In>;
  const bool is_strided = filter.column_stride == 2, is_short = filter.height * filter.width <= kMaxSequentialTerms;
  if (filter.width == 3 && is_short) return is_strided ? &FilterPixels<In, 3, 2> : &FilterPixels<In, 3, 1>;
  if (filter.width == 5 && is_short) return is_strided ? &FilterPixels<In, 5, 2> : &FilterPixels<In, 5, 1>;
  if (filter.multiplier > 1) return &FilterGenericPixels<In>;
  return is_strided ? &FilterPixels<In, kAnyWidth, 2> : &FilterPixels<In, kAnyWidth, 1>;
}

void Depthwise(const Images& images, const DepthwiseFilter& filter, const OutputGeometry& output_geometry, int64_t first, int64_t count,
               const Epilogue& epilogue) {
  // An image of one column has the layout of one row, along which the kernels are faster.
  if (filter.width == 1 && images.width == 1 && output_geometry.width == 1 && output_geometry.left == 0 && output_geometry.height > 1) {
    Images row_images = images;
    DepthwiseFilter row_filter = filter;
    std::swap(row_images.height, row_images.width);
    std::swap(row_filter.height, row_filter.width);
    std::swap(row_filter.row_stride, row_filter.column_stride);
    std::swap(row_filter.row_dilation, row_filter.column_dilation);
    return Depthwise(row_images, row_filter, {1, output_geometry.height, 0, output_geometry.top}, first, count, epilogue);
  }
#if HWY_TARGET == HWY_AVX3
  if (filter.quads) {
    const int64_t max_run_length = (DepthwiseFilter::kMaxQuads / images.channels - 3) / filter.column_stride + 1;
    return ForEachRun<uint8_t>(images, filter, output_geometry, first, count, [&](PixelRun<uint8_t> run) {
      run.count = std::min(run.count, max_run_length);
      FilterBytes(images, filter, run, epilogue);
      return run.count;
    });
  }
#endif
  const auto chosen = images.element == Element::kFloat  ? ChooseFilter<float>(filter, output_geometry)
                      : images.element == Element::kInt8 ? ChooseFilter<int8_t>(filter, output_geometry)
                                                         : ChooseFilter<uint8_t>(filter, output_geometry);
  chosen(images, filter, output_geometry, first, count, epilogue);
}
