// Depthwise convolution for windows that share few inputs: any stride, and single pixels.

// Unless `kIsClipped`, the run has kPixels pixels and no window passes the left or right edge.
template <class In, int kPixels, bool kIsClipped, bool kMultiplies = false>
HWY_NOINLINE void FilterGenericRun(const Images& images, const DepthwiseFilter& filter, const PixelRun<In> run, const Epilogue& epilogue) {
  const int64_t depth = images.channels, channels = filter.channels, multiplier = kMultiplies ? channels / depth : 1;
  const int64_t width = images.width, column_stride = filter.column_stride, pixel_stride = column_stride * depth;
  const Floats zero_point = Splat(static_cast<float>(images.zero_point));

  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    Floats sums[kPixels], totals[kPixels];
    TENON_UNROLLED
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      sums[pixel] = Load(epilogue.bias + channel);
      totals[pixel] = Splat(0);
    }
    const auto sources = GetSourceLanes(channel, multiplier);
    int64_t term_count = 0;
    for (int64_t row = 0, y = run.y; row < filter.height; ++row, y += filter.row_dilation) {
      if (y < 0 || y >= images.height) continue;
      const float* weights = filter.values + row * filter.width * channels + channel;
      for (int64_t column = 0, x = run.x; column < filter.width; ++column, x += filter.column_dilation, weights += channels) {
        const Floats weight = Load(weights);
        const int64_t start = (y * width + x) * depth + channel / multiplier;
        const bool is_inside = !kIsClipped || (x >= 0 && x + (kPixels - 1) * column_stride < width);
        TENON_UNROLLED
        for (int pixel = 0; pixel < kPixels; ++pixel) {
          if (!is_inside && static_cast<uint64_t>(x + pixel * column_stride) >= static_cast<uint64_t>(width)) continue;
          Floats values = LoadAsFloat(run.image + (start + pixel * pixel_stride), zero_point);
          if (kMultiplies) values = hn::TableLookupLanes(values, sources);
          sums[pixel] = hn::MulAdd(values, weight, sums[pixel]);
        }
        if (HWY_LIKELY(++term_count < kMaxSequentialTerms)) continue;
        term_count = 0;
        TENON_UNROLLED
        for (int pixel = 0; pixel < kPixels; ++pixel) FlushPartialSum(sums[pixel], totals[pixel]);
      }
    }
    const WriterFor<In> write(epilogue);
    const int64_t output_stride = epilogue.stride;
    TENON_UNROLLED
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      if (kIsClipped && pixel >= run.count) continue;
      write(sums[pixel] + totals[pixel], (run.output_row + pixel) * output_stride + channel, channels - channel);
    }
  }
}

template <class In>
void FilterGenericPixels(const Images& images, const DepthwiseFilter& filter, const OutputGeometry& output_geometry, int64_t first, int64_t count,
                         const Epilogue& epilogue) {
  constexpr int kLong = 8;
  const int64_t run_width = (kLong - 1) * filter.column_stride + (filter.width - 1) * filter.column_dilation + 1;
  ForEachRun<In>(images, filter, output_geometry, first, count, [&](PixelRun<In> run) {
    run.count = std::min<int64_t>(run.count, kLong);
    if (filter.channels > images.channels) {
      FilterGenericRun<In, kLong, true, true>(images, filter, run, epilogue);
    } else if (run.count == kLong && run.x >= 0 && run.x + run_width <= images.width) {
      FilterGenericRun<In, kLong, false>(images, filter, run, epilogue);
    } else if (run.count == 1) {
      FilterGenericRun<In, 1, true>(images, filter, run, epilogue);
    } else {
      FilterGenericRun<In, kLong, true>(images, filter, run, epilogue);
    }
    return run.count;
  });
}
