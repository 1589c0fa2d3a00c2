// Max and average pooling, one line of the output at a time.

// The part of one window that is inside the image. Offsets and strides are in elements.
template <class In>
struct ClippedWindow {
  const In* corner;
  int64_t row_count, row_stride;
  int64_t row_size, channels;
};

// Calls `visit(values + index)` for each tap.
template <class In, class Visit>
HWY_INLINE void ForEachTap(const ClippedWindow<In>& window, int64_t index, const Visit& visit) {
  for (int64_t row = 0; row < window.row_count; ++row) {
    for (int64_t at = 0; at < window.row_size; at += window.channels) visit(window.corner + row * window.row_stride + at + index);
  }
}

// Each of these computes `count` consecutive outputs, from output element `first`.

template <class In, bool kIsLarge>
HWY_INLINE void ComputeAverages(const ClippedWindow<In>& window, const Epilogue& epilogue, int64_t first, int64_t count) {
  const WriterFor<In> write(epilogue);
  const Floats weight = Splat(static_cast<float>(window.channels) / static_cast<float>(window.row_count * window.row_size));
  for (int64_t i = 0; i < count; i += kLanes) {
    Floats partial = Splat(0), total = Splat(0);
    uint32_t tap_count = 0;
    ForEachTap(window, i, [&](const In* values) TENON_INLINE_LAMBDA {
      partial = partial + LoadAsFloat(values, Splat(0));
      if (kIsLarge && ++tap_count % 128 == 0) FlushPartialSum(partial, total);
    });
    write.Put((kIsLarge ? total + partial : partial) * weight, first + i, count - i);
  }
}

HWY_INLINE void ComputeFloatMaxima(const ClippedWindow<float>& window, const Epilogue& epilogue, int64_t first, int64_t count) {
  const Writer<float> write(epilogue);
  for (int64_t i = 0; i < count; i += kLanes) {
    // Collecting NaN apart from the maximum shortens the dependency chain.
    Floats largest = Splat(-INFINITY), nan_bits = Splat(0);
    ForEachTap(window, i, [&](const float* from) TENON_INLINE_LAMBDA {
      const Floats values = Load(from);
      largest = hn::Max(largest, values);
      nan_bits = hn::Or(nan_bits, hn::VecFromMask(kFloats, hn::IsNaN(values)));
    });
    write.Put(hn::Or(largest, nan_bits), first + i, count - i);
  }
}

// The last vector overlaps the one before it, unless `count` is less than a vector.
template <class Tag, class In>
HWY_INLINE void ComputeByteMaximaWith(const ClippedWindow<In>& window, const Epilogue& epilogue, int64_t first, int64_t count) {
  constexpr int64_t kByteLanes = hn::MaxLanes(Tag());
  In* const to = static_cast<In*>(epilogue.data) + first;
  const auto min = hn::Set(Tag(), static_cast<In>(epilogue.min)), max = hn::Set(Tag(), static_cast<In>(epilogue.max));
  In lanes[kByteLanes];
  for (int64_t done = 0; done < count; done += kByteLanes) {
    const int64_t i = std::max<int64_t>(std::min(done, count - kByteLanes), 0);
    auto largest = min;
    ForEachTap(window, i, [&](const In* values) TENON_INLINE_LAMBDA { largest = hn::Max(largest, hn::LoadU(Tag(), values)); });
    hn::StoreU(hn::Min(largest, max), Tag(), count >= kByteLanes ? to + i : lanes);
  }
  if (count < kByteLanes) std::copy_n(lanes, count, to);
}

template <class In>
HWY_INLINE void ComputeByteMaxima(const ClippedWindow<In>& window, const Epilogue& epilogue, int64_t first, int64_t count) {
  if (count >= 4 * kLanes) return ComputeByteMaximaWith<hn::ScalableTag<In>>(window, epilogue, first, count);
  ComputeByteMaximaWith<hn::Full128<In>>(window, epilogue, first, count);
}

template <class In, void (*kCompute)(const ClippedWindow<In>&, const Epilogue&, int64_t, int64_t)>
void PoolLine(const Images& images, const PoolWindow& window, const OutputGeometry& output_geometry, int64_t line, const Epilogue& line_epilogue) {
  const Epilogue epilogue = line_epilogue;  // A copy, which no store can alias.
  const int64_t channels = images.channels, row_stride = images.width * channels;
  const int64_t y = line % output_geometry.height * window.row_stride - output_geometry.top;
  const int64_t first_row = std::max<int64_t>(y, 0), row_count = std::min(y + window.height, images.height) - first_row;
  const In* const rows = static_cast<const In*>(images.data) + (line / output_geometry.height * images.height + first_row) * row_stride;
  for (int64_t pixel = 0, pixels = 1; pixel < output_geometry.width; pixel += pixels) {
    const int64_t x = pixel * window.column_stride - output_geometry.left;
    const int64_t begin = std::max<int64_t>(x, 0) * channels, end = std::min(x + window.width, images.width) * channels;
    // Whole windows that are one pixel apart are like a single one with all their channels.
    pixels = window.column_stride > 1 || x < 0 ? 1 : std::clamp<int64_t>(images.width - window.width - x + 1, 1, output_geometry.width - pixel);
    kCompute({rows + begin, row_count, row_stride, end - begin, channels}, epilogue, pixel * channels, pixels * channels);
  }
}

template <class In>
auto ChoosePoolKernel(const PoolWindow& window) {
  if (window.averages) {
    return window.height * window.width > kMaxSequentialTerms ? &PoolLine<In, ComputeAverages<In, true>> : &PoolLine<In, ComputeAverages<In, false>>;
  }
  if constexpr (std::is_same_v<In, float>) {
    return &PoolLine<float, ComputeFloatMaxima>;
  } else {
    return &PoolLine<In, ComputeByteMaxima<In>>;
  }
}

void Pool(const Images& images, const PoolWindow& window, const OutputGeometry& output_geometry, int64_t line, const Epilogue& epilogue) {
  const auto pool = images.element == Element::kFloat  ? ChoosePoolKernel<float>(window)
                    : images.element == Element::kInt8 ? ChoosePoolKernel<int8_t>(window)
                                                       : ChoosePoolKernel<uint8_t>(window);
  pool(images, window, output_geometry, line, epilogue);
}
