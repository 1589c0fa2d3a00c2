// The normalized GEMM's microkernel, which computes a tile of a few rows by one panel, and the loops around it.

// The product of all tiles and one panel.
struct PanelProduct {
  Floats scales[2], bias[2];  // Of the columns.
  const PanelHeader* panel;
  int64_t word_count, column_count;
  Epilogue epilogue;
  // The next panel is fetched, a few bytes at a time, while this one is used.
  const std::byte* prefetch_address;
  int64_t prefetch_stride;
};

template <class Arithmetic, int kPair, int kRows>
HWY_INLINE void AccumulateTilePair(const float* left, const float* right, typename Arithmetic::Sums (&sums)[kRows][2]) {
  right += 2 * kPair * kPairWidth;
  const Floats words[2][2] = {{Load(right), Load(right + kLanes)}, {Load(right + 2 * kLanes), Load(right + 3 * kLanes)}};
  TENON_UNROLLED
  for (int row = 0; row < kRows; ++row) Arithmetic::template AccumulatePair<kPair>(left + row * kLanes + 2 * kPair, words, sums[row]);
}

// Sets `results` to the sums over words [first, end) of a tile.
template <class Arithmetic, int kRows>
HWY_INLINE void SumWords(PanelProduct& product, const TileHeader* tile, int64_t first, int64_t end, typename Arithmetic::Sums (&results)[kRows][2]) {
  // A short tile is bound by its loads and by the latency of its additions, so it prefetches nothing, and odd pairs use a
  // second set of accumulators.
  constexpr bool kIsShort = kRows <= 2;
  typename Arithmetic::Sums sums[kRows][2] = {}, odd_sums[kRows][2] = {};
  const float* left = reinterpret_cast<const float*>(tile + 1) + first * Arithmetic::kTileRows;
  const float* right = reinterpret_cast<const float*>(product.panel + 1) + first * kPairWidth;
  const float* const right_end = right + (end - first) * kPairWidth;
  int64_t word = first;
  const std::byte* prefetch_address = product.prefetch_address;
  const int64_t prefetch_stride = product.prefetch_stride;
  do {
    if (!kIsShort) __builtin_prefetch(prefetch_address, 0, 2);
    AccumulateTilePair<Arithmetic, 0>(left, right, sums);
    AccumulateTilePair<Arithmetic, 1>(left, right, kIsShort ? odd_sums : sums);
    if (!kIsShort) __builtin_prefetch(prefetch_address + prefetch_stride, 0, 2);
    AccumulateTilePair<Arithmetic, 2>(left, right, sums);
    AccumulateTilePair<Arithmetic, 3>(left, right, kIsShort ? odd_sums : sums);
    right += kLoopWords * kPairWidth;
    prefetch_address += 2 * prefetch_stride;
    word += kLoopWords;
    left += kLoopWords + (kLanes == kLoopWords || word % kLanes == 0 ? (Arithmetic::kTileRows - 1) * kLanes : 0);
    asm("" : "+r"(left), "+r"(right));  // Keeps the compiler from giving each address a register of its own.
  } while (right != right_end);
  product.prefetch_address = prefetch_address;
  TENON_UNROLLED
  for (int i = 0; i < 2 * kRows; ++i) results[i / 2][i % 2] = kIsShort ? sums[i / 2][i % 2] + odd_sums[i / 2][i % 2] : sums[i / 2][i % 2];
}

template <class Arithmetic, int kRows>
HWY_INLINE void SumTile(PanelProduct& product, const TileHeader* tile, typename Arithmetic::Sums (&sums)[kRows][2]) {
  if constexpr (Arithmetic::kBlockWords >= NormalizedGemm::kMaxDepth) {
    SumWords<Arithmetic>(product, tile, 0, product.word_count, sums);
  } else {
    Floats totals[kRows][2] = {};
    for (int64_t word = 0; word < product.word_count; word += Arithmetic::kBlockWords) {
      SumWords<Arithmetic>(product, tile, word, std::min(word + Arithmetic::kBlockWords, product.word_count), sums);
      asm volatile("" : "+m"(totals));  // Keeps them in memory, since the accumulators need all the registers.
      TENON_UNROLLED
      for (int i = 0; i < 2 * kRows; ++i) totals[i / 2][i % 2] = sums[i / 2][i % 2] = sums[i / 2][i % 2] + totals[i / 2][i % 2];
    }
  }
}

// For a panel with fewer columns than its width.
HWY_NOINLINE void WritePartialTile(const PanelProduct& product, int64_t first_row, int64_t row_count, const float* results) {
  const Writer<float> write(product.epilogue);
  for (int64_t row = 0; row < row_count; ++row) {
    for (int64_t column = 0; column < product.column_count; column += kLanes) {
      write(Load(results + row * kPairWidth + column), (first_row + row) * product.epilogue.stride + column, product.column_count - column);
    }
  }
}

template <int kRows>
HWY_INLINE void WriteTile(const PanelProduct& product, int64_t first_row, Floats (&results)[2 * kRows]) {
  if (HWY_UNLIKELY(product.column_count < kPairWidth)) {
    float stored[kRows * kPairWidth];
    TENON_UNROLLED
    for (int i = 0; i < 2 * kRows; ++i) Store(results[i], kLanes, stored + i * kLanes);
    return WritePartialTile(product, first_row, kRows, stored);
  }
  const Writer<float> write(product.epilogue);
  const auto get_index = [first_row, stride = product.epilogue.stride](int i) { return (first_row + i / 2) * stride + i % 2 * kLanes; };
  if (write.has_addend()) {
    TENON_UNROLLED
    for (int i = 0; i < 2 * kRows; ++i) results[i] = write.AddResidual(results[i], get_index(i));
  }
  TENON_UNROLLED
  for (int i = 0; i < 2 * kRows; ++i) write.Put(results[i], get_index(i), kLanes);
}

template <class Arithmetic, int kRows>
HWY_NOINLINE void MultiplyNormalizedTile(PanelProduct& product, const TileHeader* tile, int64_t first_row) {
  typename Arithmetic::Sums sums[kRows][2] = {};
  SumTile<Arithmetic>(product, tile, sums);
  Floats results[2 * kRows];
  TENON_UNROLLED
  for (int i = 0; i < 2 * kRows; ++i) {
    const int row = i / 2, vector = i % 2;
    const Floats sum = Arithmetic::ConvertSums(sums[row][vector], Splat(tile->terms[vector][row]), Load(product.panel->terms + vector * kLanes));
    // The row's scale comes last, since it may be so large that its product with the sum overflows.
    results[i] = hn::MulAdd(sum * product.scales[vector], Splat(tile->scales[row]), product.bias[vector]);
  }
  WriteTile<kRows>(product, first_row, results);
}

// By height, from 1.
template <class Arithmetic>
constexpr auto kNormalizedTileKernels = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array{MultiplyNormalizedTile<Arithmetic, kIndex + 1>...};
}(std::make_integer_sequence<int, Arithmetic::kTileRows>());

template <class Arithmetic>
void MultiplyNormalized(const NormalizedGemmArguments& arguments, const Epilogue& epilogue) {
  constexpr NormalizedGemm kSizes = kLayout<Arithmetic>;
  const auto [row_count, column_count, depth, rows, panels, column_factors] = arguments;
  const int64_t tile_bytes = kSizes.GetRowBytes(depth, 1), panel_bytes = kSizes.GetPanelBytes(depth, 1);
  const int64_t tile_count = (row_count - 1) / kSizes.tile_rows + 1;
  // Each prefetch is followed by the loads of four words of each column.
  PanelProduct product = {.word_count = kSizes.GetWordCount(depth), .prefetch_stride = std::min<int64_t>(64, (16 * kPairWidth - 1) / tile_count + 1)};
  const std::byte* panel = panels;
  for (int64_t column = 0; column < column_count; column += kPairWidth, panel += panel_bytes) {
    product.panel = reinterpret_cast<const PanelHeader*>(panel);
    product.prefetch_address = panel + panel_bytes;
    product.column_count = column_count - column;
    product.epilogue = epilogue.OffsetBy(0, column);
    for (int64_t offset = 0; offset < std::min(kPairWidth, product.column_count); offset += kLanes) {
      const Floats factors = column_factors ? Load(column_factors + column + offset) : Splat(1);
      product.scales[offset / kLanes] = hn::Abs(Load(product.panel->scales + offset)) * factors;
      product.bias[offset / kLanes] = LoadOrZero(epilogue.bias, column + offset);
    }
    const bool panel_needs_fallback = std::signbit(product.panel->scales[0]) || std::signbit(product.panel->scales[kLanes]);
    for (int64_t index = 0; index < tile_count; ++index) {
      const auto* const tile = reinterpret_cast<const TileHeader*>(rows + index * tile_bytes);
      const bool needs_fallback = tile->needs_fallback || panel_needs_fallback;
      const auto& by_height = needs_fallback ? kNormalizedTileKernels<typename Arithmetic::Fallback> : kNormalizedTileKernels<Arithmetic>;
      const int64_t row = index * kSizes.tile_rows;
      by_height[std::min(kSizes.tile_rows, row_count - row) - 1](product, tile, row);
    }
  }
}
