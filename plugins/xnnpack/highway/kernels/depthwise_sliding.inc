// Depthwise convolution of stride 1 or 2. Each input is loaded once for all the pixels of a run whose windows hold it.

constexpr int kAnyWidth = 0;

// The number of multiples of `step` in [0, distance). Avoids the division for undilated filters.
HWY_INLINE int64_t CountSteps(int64_t distance, int64_t step) { return distance <= 0 ? 0 : step == 1 ? distance : (distance - 1) / step + 1; }

// Has bit i set if `begin` <= i < `end`, for i below 32.
HWY_INLINE uint64_t MakeRangeMask(int64_t begin, int64_t end) {
  return ((uint64_t{1} << std::clamp<int64_t>(end, 0, 32)) - 1) & (~uint64_t{0} << std::clamp<int64_t>(begin, 0, 32));
}

// Keeps the compiler from replacing a sequence of increments by a table of offsets, which would not fit the registers.
template <class T>
HWY_INLINE void Advance(T& position, int64_t step) {
  position += step;
  asm("" : "+r"(position));
}

// Writes one vector for each pixel. It is out of line because partial vectors and addends take much code.
template <class Writer>
HWY_NOINLINE void WritePixels(const Epilogue& epilogue, std::span<const Floats> sums, int64_t index, int64_t pixel_step, int64_t lane_count) {
  const Writer write(epilogue);
  for (size_t pixel = 0; pixel < sums.size(); ++pixel, index += pixel_step) write(sums[pixel], index, lane_count);
}

// One vector of channels of a run's outputs.
template <class In, int kStride, int kPixels, bool kClipped, bool kMultiplies>
struct RunSums {
  // Adds kTaps consecutive taps of one filter row. If kClipped, only the input columns in `column_mask` are read.
  template <int kTaps>
  HWY_INLINE void AddTaps(const In* input, const float* taps, uint64_t column_mask) {
    Floats weights[kTaps];
    TENON_UNROLLED
    for (int tap = 0; tap < kTaps; ++tap) weights[tap] = Load(taps + tap * tap_step);
    TENON_UNROLLED
    for (int column = 0; column < (kPixels - 1) * kStride + kTaps; ++column, Advance(input, column_step)) {
      if (kClipped && HWY_UNLIKELY((column_mask >> column & 1) == 0)) continue;
      Floats values = LoadAsFloat(input, zero_point);
      if (kMultiplies) values = hn::TableLookupLanes(values, sources);
      TENON_UNROLLED
      for (int tap = 0; tap < kTaps; ++tap) {
        const int offset = column - tap;
        if (offset < 0 || offset % kStride != 0 || offset / kStride >= kPixels) continue;
        sums[offset / kStride] = hn::MulAdd(values, weights[tap], sums[offset / kStride]);
      }
    }
  }

  // Adds a filter row of any width, a few taps at a time. The input columns from `begin` to `end` are read.
  HWY_INLINE void AddRow(const In* input, const float* taps, int64_t width, int64_t begin, int64_t end, Floats (&totals)[kPixels]) {
    constexpr int kMaxTaps = 4;
    for (int64_t tap = 0; tap < width; tap += kMaxTaps, input += kMaxTaps * column_step, taps += kMaxTaps * tap_step) {
      const uint64_t column_mask = MakeRangeMask(begin - tap, end - tap);
      switch (std::min<int64_t>(width - tap, kMaxTaps)) {
        case 1: AddTaps<1>(input, taps, column_mask); break;
        case 2: AddTaps<2>(input, taps, column_mask); break;
        case 3: AddTaps<3>(input, taps, column_mask); break;
        default: AddTaps<kMaxTaps>(input, taps, column_mask);
      }
      if (HWY_LIKELY((term_count += kMaxTaps) < kMaxSequentialTerms)) continue;
      term_count = 0;
      TENON_UNROLLED
      for (int pixel = 0; pixel < kPixels; ++pixel) FlushPartialSum(sums[pixel], totals[pixel]);
    }
  }

  // Writes the first `pixel_count` pixels, which are `pixel_step` elements apart.
  HWY_INLINE void Write(const Epilogue& epilogue, int64_t index, int64_t pixel_step, int64_t pixel_count, int64_t lane_count) const {
    Floats copies[kPixels];  // So that `sums` can stay in registers.
    TENON_UNROLLED
    for (int pixel = 0; pixel < kPixels; ++pixel) copies[pixel] = sums[pixel];
    WritePixels<WriterFor<In>>(epilogue, std::span(copies, kClipped ? pixel_count : kPixels), index, pixel_step, lane_count);
  }

  // The same, for whole vectors and no addend.
  HWY_INLINE void WriteWhole(const WriterFor<In>& write, int64_t index, int64_t pixel_step, int64_t pixel_count) const {
    TENON_UNROLLED
    for (int pixel = 0; pixel < kPixels; ++pixel, Advance(index, pixel_step)) {
      if (!kClipped || pixel < pixel_count) write.Put(sums[pixel], index, kLanes);
    }
  }

  int64_t column_step, tap_step;  // In elements.
  Floats zero_point;
  decltype(GetSourceLanes(0, 1)) sources;
  int64_t term_count = 0;  // Since the last flush.
  Floats sums[kPixels];
};

// If `kClipped`, the run has at most kPixels pixels. Otherwise it has a multiple of that, and no window passes the left or
// right edge. `kMultiplies` allows for a multiplier.
template <class In, int kWidth, int kStride, int kPixels, bool kClipped, bool kMultiplies = false>
HWY_NOINLINE void FilterRun(const Images& images, const DepthwiseFilter& filter, const PixelRun<In>& run, const Epilogue& epilogue) {
  const int64_t multiplier = kMultiplies ? filter.multiplier : 1, depth = images.channels, channels = depth * multiplier;
  const int64_t filter_width = kWidth == kAnyWidth ? filter.width : kWidth, dilation = filter.column_dilation, pixel_count = run.count;
  const int64_t first_row = CountSteps(-run.y, filter.row_dilation);
  const int64_t row_count = std::min(filter.height, CountSteps(images.height - run.y, filter.row_dilation)) - first_row;
  const int64_t first_column = CountSteps(-run.x, dilation);
  const int64_t end_column = std::min((pixel_count - 1) * kStride + filter_width, CountSteps(images.width - run.x, dilation));
  const uint64_t column_mask = MakeRangeMask(first_column, end_column);
  const int64_t column_step = dilation * depth, row_step = filter.row_dilation * images.width * depth;
  const int64_t first_output = run.output_row * epilogue.stride, pixel_step = dilation * epilogue.stride;
  const In* const corner = run.image + ((run.y * images.width + run.x) * depth + first_row * row_step);
  const float *const first_taps = filter.values + first_row * filter_width * channels, *const bias = epilogue.bias;
  const Floats zero_point = Splat(static_cast<float>(images.zero_point));
  const WriterFor<In> write(epilogue);
  const int64_t whole_vector_end = write.has_addend() ? 0 : channels - kLanes + 1;

  for (int64_t first_pixel = 0; first_pixel < (kClipped ? 1 : pixel_count); first_pixel += kPixels) {
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      RunSums<In, kStride, kPixels, kClipped, kMultiplies> outputs = {column_step, channels, zero_point, GetSourceLanes(channel, multiplier)};
      Floats totals[kPixels];
      TENON_UNROLLED
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        outputs.sums[pixel] = Load(bias + channel);
        totals[pixel] = Splat(0);
      }
      const In* input = corner + first_pixel * kStride * column_step + channel / multiplier;
      const float* taps = first_taps + channel;
      for (int64_t row = 0; row < row_count; ++row, input += row_step, taps += filter_width * channels) {
        if constexpr (kWidth == kAnyWidth) {
          outputs.AddRow(input, taps, filter_width, first_column, end_column, totals);
        } else {
          outputs.template AddTaps<kWidth>(input, taps, column_mask);
        }
      }
      if constexpr (kWidth == kAnyWidth) {
        TENON_UNROLLED
        for (int pixel = 0; pixel < kPixels; ++pixel) outputs.sums[pixel] += totals[pixel];
      }
      const int64_t output_index = first_output + first_pixel * pixel_step + channel;
      if (HWY_LIKELY(channel < whole_vector_end)) {
        outputs.WriteWhole(write, output_index, pixel_step, pixel_count);
      } else {
        outputs.Write(epilogue, output_index, pixel_step, pixel_count, channels - channel);
      }
    }
  }
}
