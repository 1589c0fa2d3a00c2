// Packs GEMM's right operand into panels.

// Transposes a square matrix whose rows are 16 bytes.
template <class PackedWord>
HWY_INLINE void TransposeSquare(const uint8_t* from, int64_t from_stride, PackedWord* to, int64_t to_stride) {
  constexpr hn::Full128<PackedWord> kWords;
  constexpr int kSide = 16 / sizeof(PackedWord);
  hn::Vec<hn::Full128<PackedWord>> rows[kSide], mixed[kSide];
  TENON_UNROLLED
  for (int i = 0; i < kSide; ++i) rows[i] = hn::BitCast(kWords, hn::LoadU(hn::Full128<uint8_t>(), from + i * from_stride));
  TENON_UNROLLED
  for (int round = 1; round < kSide; round *= 2) {
    TENON_UNROLLED
    for (int i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(kWords, rows[i], rows[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(kWords, rows[i], rows[i + kSide / 2]);
    }
    TENON_UNROLLED
    for (int i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
  TENON_UNROLLED
  for (int i = 0; i < kSide; ++i) hn::StoreU(rows[i], kWords, to + i * to_stride);
}

template <class PackedWord>
void PackPanel(const uint8_t* from, int64_t stride, int64_t columns, int64_t steps, PackedWord* panel) {
  constexpr int64_t kSide = 16 / sizeof(PackedWord);
  const int64_t width = (columns + kLanes - 1) / kLanes * kLanes;
  const int64_t whole_columns = columns / kSide * kSide, whole_steps = steps / kSide * kSide;
  // The hardware prefetcher cannot track so many rows, so the next panel's are prefetched sequentially.
  const uint8_t* prefetch_address = from + columns * stride;
  for (int64_t step = 0; step < whole_steps; step += kSide) {
    for (int64_t column = 0; column < whole_columns; column += kSide) {
      for (int64_t line = 0; line < kSide / 4; ++line, prefetch_address += 64) __builtin_prefetch(prefetch_address, 0, 2);
      TransposeSquare(from + column * stride + step * sizeof(PackedWord), stride, panel + step * width + column, width);
    }
  }
  for (int64_t column = 0; column < width; ++column) {
    for (int64_t step = column < whole_columns ? whole_steps : 0; step < steps; ++step) {
      PackedWord word = 0;
      if (column < columns) std::memcpy(&word, from + column * stride + step * sizeof(PackedWord), sizeof word);
      std::memcpy(panel + step * width + column, &word, sizeof word);
    }
  }
}

void Pack(const void* from, int64_t stride, int64_t columns, int64_t steps, PackedFormat packed_format, void* panels) {
  for (int64_t column = 0; column < columns; column += kPanelWidth) {
    const uint8_t* rows = static_cast<const uint8_t*>(from) + column * stride;
    const int64_t count = std::min(kPanelWidth, columns - column);
    if (packed_format == PackedFormat::kS16S8x2) {
      PackPanel(rows, stride, count, steps, static_cast<uint16_t*>(panels) + column * steps);
    } else {
      PackPanel(rows, stride, count, steps, static_cast<uint32_t*>(panels) + column * steps);
    }
  }
}

void SumColumns([[maybe_unused]] const void* panel, [[maybe_unused]] int64_t columns, [[maybe_unused]] int64_t steps,
                [[maybe_unused]] int32_t* sums) {
#if HWY_TARGET == HWY_AVX3
  const int64_t width = (columns + kLanes - 1) / kLanes * kLanes;
  for (int64_t column = 0; column < width; column += kLanes) {
    Ints sum = hn::Zero(kInts);
    for (int64_t step = 0; step < steps; ++step) {
      const Ints quads = ByteArithmetic::LoadRight(static_cast<const int32_t*>(panel) + step * width + column);
      sum = sum + ByteArithmetic::Add(hn::Set(kInts, 0x01010101), quads, hn::Zero(kInts));
    }
    hn::StoreU(sum, kInts, sums + column);
  }
#endif
}
