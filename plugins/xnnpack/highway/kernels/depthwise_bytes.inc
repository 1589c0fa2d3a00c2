// Depthwise convolution of int8 by dot products. The pixels under each column of the window are first stacked into
// quads, so that one instruction does a column.

#if HWY_TARGET == HWY_AVX3

// Stacks `count` values from each row. Rows that are null, and the fourth, hold the zero point.
void StackRows(const std::array<const uint8_t*, 3>& rows, int64_t offset, int64_t count, uint8_t zero_point, int32_t* quads) {
  const __m512i zero = _mm512_set1_epi8(static_cast<char>(zero_point)), sign = _mm512_set1_epi8(-128);
  // Interleaving works within each 16 bytes. This puts the values where it will leave them in order.
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  for (int64_t i = 0; i < count; i += 64) {
    __m512i values[3];
    TENON_UNROLLED
    for (int row = 0; row < 3; ++row) {
      values[row] = (rows[row] ? _mm512_permutexvar_epi32(order, _mm512_loadu_si512(rows[row] + offset + i)) : zero) ^ sign;
    }
    const __m512i upper[] = {_mm512_unpacklo_epi8(values[0], values[1]), _mm512_unpackhi_epi8(values[0], values[1])};
    const __m512i lower[] = {_mm512_unpacklo_epi8(values[2], zero), _mm512_unpackhi_epi8(values[2], zero)};
    TENON_UNROLLED
    for (int half = 0; half < 2; ++half) {
      _mm512_storeu_si512(quads + i + 32 * half, _mm512_unpacklo_epi16(upper[half], lower[half]));
      _mm512_storeu_si512(quads + i + 32 * half + 16, _mm512_unpackhi_epi16(upper[half], lower[half]));
    }
  }
}

// Computes `pixels` neighbours from their stacked columns.
void FilterQuads(const int32_t* quads, const DepthwiseFilter& filter, int64_t channels, int64_t pixels, const Epilogue& epilogue) {
  const Writer<uint8_t> write(epilogue);
  const bool is_flat = filter.IsFlat(kLanes);
  const int64_t step = is_flat ? kLanes : channels, quad_step = step * filter.column_stride, end = pixels * channels;
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    Ints weights[3];
    TENON_UNROLLED
    for (int tap = 0; tap < 3; ++tap) weights[tap] = RepeatLanes(hn::LoadU(kInts, filter.quads + tap * channels + channel), is_flat, channels);
    const Ints offsets = RepeatLanes(hn::LoadU(kInts, filter.offsets + channel), is_flat, channels);
    const Floats scales = RepeatLanes(Load(filter.values + channel), is_flat, channels);
    const Floats bias = RepeatLanes(Load(epilogue.bias + channel), is_flat, channels);
    const int32_t* column = quads + channel;
    for (int64_t at = channel; at < end; at += step, column += quad_step) {
      Ints sums = offsets;
      TENON_UNROLLED
      for (int tap = 0; tap < 3; ++tap) sums = ByteArithmetic::Add(hn::LoadU(kInts, column + tap * channels), weights[tap], sums);
      write(hn::MulAdd(hn::ConvertTo(kFloats, sums), scales, bias), at, is_flat ? end - at : channels - channel);
    }
  }
}

void FilterBytes(const Images& images, const DepthwiseFilter& filter, const PixelRun<uint8_t>& run, const Epilogue& epilogue) {
  alignas(64) int32_t quads[DepthwiseFilter::kMaxQuads + 64 + kLanes];
  const int64_t channels = images.channels, stride = filter.column_stride;
  const auto zero_point = static_cast<uint8_t>(images.zero_point);
  std::array<const uint8_t*, 3> rows = {};
  for (int64_t y = std::max<int64_t>(run.y, 0); y < std::min(run.y + filter.height, images.height); ++y) {
    rows[y - run.y] = run.image + y * images.width * channels;
  }
  const int64_t end = run.x + (run.count - 1) * stride + 3;
  const int64_t inside = std::clamp<int64_t>(0, run.x, end), outside = std::clamp(images.width, inside, end);
  StackRows({}, 0, (inside - run.x) * channels, zero_point, quads);
  StackRows(rows, inside * channels, (outside - inside) * channels, zero_point, quads + (inside - run.x) * channels);
  StackRows({}, 0, (end - outside) * channels, zero_point, quads + (outside - run.x) * channels);
  FilterQuads(quads, filter, channels, run.count, epilogue.OffsetBy(run.output_row, 0));
}

#endif
