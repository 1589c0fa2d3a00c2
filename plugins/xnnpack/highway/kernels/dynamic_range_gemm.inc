// The dynamic-range GEMM. For each chunk of each panel, it runs down all the tiles of rows. A block's products are
// summed as integers in registers, and the blocks as floats in the L1 cache.

constexpr int kTileVectors = 2;
constexpr int64_t kTileWidth = kTileVectors * kLanes;
constexpr int64_t kStepBytes = kTileWidth * sizeof(int32_t);
constexpr int64_t kChunkSlices = kChunkDepth / kSliceDepth;
constexpr int64_t kMinPrefetchDistance = 8 * kStepBytes;  // In each stream.

// The float16 scales of consecutive slices of an int4 panel.
class BlockScaleCursor {
 public:
  BlockScaleCursor() = default;
  HWY_INLINE BlockScaleCursor(const QuantizedMatrix& matrix, int64_t panel, int64_t slice)
      : scales_(matrix.block_scales + (panel * matrix.block_count + slice / matrix.slices_per_block) * kTileWidth),
        slices_per_block_(matrix.slices_per_block),
        slice_(slice % matrix.slices_per_block) {}

  HWY_INLINE Floats LoadScales(int vector) const {
    constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kHalves;
    return hn::PromoteTo(kFloats, hn::LoadU(kHalves, reinterpret_cast<const hwy::float16_t*>(scales_ + vector * kLanes)));
  }
  HWY_INLINE void AdvanceSlice() {
    __builtin_prefetch(scales_ + kChunkSlices * kTileWidth);
    if (++slice_ < slices_per_block_) return;
    slice_ = 0;
    scales_ += kTileWidth;
  }

 private:
  const uint16_t* scales_ = nullptr;
  int64_t slices_per_block_ = 0, slice_ = 0;
};

// The weights of one chunk of one panel.
template <class Arithmetic>
struct WeightChunk {
  const int32_t* words;  // In the first stream.
  int64_t stream_stride;
  int64_t slice_count;
  // Later weights are fetched, a few bytes at each step, while these are used.
  const std::byte* prefetch_address;
  int64_t prefetch_stride;
  BlockScaleCursor scales;  // For int4.
  // `words` as [step, part, column], which whole tiles read so that they need not each split them.
  alignas(64) int32_t parts[kChunkSlices * Arithmetic::kStepsPerSlice * Arithmetic::kPartCount * kTileWidth];
  Ints pair_products[kTileVectors];  // The sum of w0 w1, if Arithmetic::kPairsProducts.

  HWY_INLINE void SplitWords() {
    const int32_t* from = words;
    int32_t* to = parts;
    const int64_t stride = stream_stride;
    Ints sums[kTileVectors] = {};
    for (int64_t steps = slice_count * Arithmetic::kStepsPerSlice; steps > 0; steps -= kStreamCount, from += kTileWidth) {
      TENON_UNROLLED
      for (int stream = 0; stream < kStreamCount; ++stream, to += Arithmetic::kPartCount * kTileWidth) {
        TENON_UNROLLED
        for (int vector = 0; vector < kTileVectors; ++vector) {
          const Ints packed = hn::LoadU(kInts, from + stream * stride + vector * kLanes);
          const Ints even = Arithmetic::ExtractPart(packed, 0), odd = Arithmetic::ExtractPart(packed, 1);
          hn::Store(even, kInts, to + vector * kLanes);
          hn::Store(odd, kInts, to + kTileWidth + vector * kLanes);
          if constexpr (Arithmetic::kPairsProducts) Arithmetic::Accumulate(even, odd, sums[vector]);
        }
      }
    }
    TENON_UNROLLED
    for (int vector = 0; vector < kTileVectors; ++vector) pair_products[vector] = sums[vector];
  }
};

HWY_INLINE Ints SplatWord(const void* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return hn::Set(kInts, word);
}

// The integer sums of one block of a tile.
template <class Arithmetic, int kRows>
struct BlockSums {
  using Layout = ChunkLayout<Arithmetic>;
  static constexpr int kPartCount = Arithmetic::kPartCount;
  static constexpr bool kReadsParts = kRows == Arithmetic::kTileRows && kPartCount > 1;
  static constexpr bool kPairsProducts = kReadsParts && Arithmetic::kPairsProducts;

  Ints sums[kRows][kTileVectors];

  HWY_INLINE BlockSums(const BlockQuantization* blocks, const WeightChunk<Arithmetic>& chunk) {
    TENON_UNROLLED
    for (int i = 0; i < kRows * kTileVectors; ++i) {
      const Ints initial_sum = SplatWord(&blocks[i / kTileVectors].initial_sum);
      sums[i / kTileVectors][i % kTileVectors] = kPairsProducts ? initial_sum - chunk.pair_products[i % kTileVectors] : initial_sum;
    }
  }

  static HWY_INLINE Ints LoadWeights(const int32_t* step, int vector, int part) {
    return kReadsParts ? hn::Load(kInts, step + part * kTileWidth + vector * kLanes) : Arithmetic::ExtractPart(hn::LoadU(kInts, step + vector * kLanes), part);
  }
  static HWY_INLINE Ints LoadActivations(const std::byte* step, int row, int part) { return SplatWord(step + row * Layout::kSliceBytes + part * sizeof(int32_t)); }

  HWY_INLINE void AccumulateStep(const int32_t* weights, const std::byte* activations) {
    TENON_UNROLLED
    for (int part = 0; part < kPartCount; ++part) {
      Ints columns[kTileVectors];
      TENON_UNROLLED
      for (int vector = 0; vector < kTileVectors; ++vector) columns[vector] = LoadWeights(weights, vector, part);
      TENON_UNROLLED
      for (int row = 0; row < kRows; ++row) {
        const Ints word = LoadActivations(activations, row, part);
        TENON_UNROLLED
        for (int vector = 0; vector < kTileVectors; ++vector) Arithmetic::Accumulate(columns[vector], word, sums[row][vector]);
      }
    }
  }

  HWY_INLINE void AccumulateStep(const int32_t* weights, const std::byte* activations)
    requires kPairsProducts
  {
    Ints columns[kTileVectors][kPartCount];
    TENON_UNROLLED
    for (int i = 0; i < kTileVectors * kPartCount; ++i) columns[i / kPartCount][i % kPartCount] = LoadWeights(weights, i / kPartCount, i % kPartCount);
    TENON_UNROLLED
    for (int row = 0; row < kRows; ++row) {
      const Ints words[] = {LoadActivations(activations, row, 0), LoadActivations(activations, row, 1)};
      TENON_UNROLLED
      for (int vector = 0; vector < kTileVectors; ++vector) Arithmetic::AccumulatePair(columns[vector], words, sums[row][vector]);
    }
  }

  HWY_INLINE void AddTo(float* totals, const BlockQuantization* blocks, BlockScaleCursor& cursor) const {
    Floats weight_scales[kTileVectors];
    if constexpr (Arithmetic::kIsInt4) {
      TENON_UNROLLED
      for (int vector = 0; vector < kTileVectors; ++vector) weight_scales[vector] = cursor.LoadScales(vector);
      cursor.AdvanceSlice();
    }
    TENON_UNROLLED
    for (int row = 0; row < kRows; ++row) {
      const Floats scale = Splat(blocks[row].scale);
      TENON_UNROLLED
      for (int vector = 0; vector < kTileVectors; ++vector) {
        Floats products = hn::ConvertTo(kFloats, Arithmetic::FinishSums(sums[row][vector]));
        if constexpr (Arithmetic::kIsInt4) products = products * weight_scales[vector];
        float* const total = totals + row * kTileWidth + vector * kLanes;
        hn::Store(hn::MulAdd(products, scale, Load(total)), kFloats, total);
      }
    }
  }
};

// Adds the product of a tile's chunk and `chunk` to `totals`, which is [row, column].
template <class Arithmetic, int kRows>
void AccumulateTile(const std::byte* tile, WeightChunk<Arithmetic>& chunk, float* totals) {
  using Layout = ChunkLayout<Arithmetic>;
  using Sums = BlockSums<Arithmetic, kRows>;
  constexpr int64_t kBlockSlices = Arithmetic::kBlockDepth / kSliceDepth;
  const auto* blocks = reinterpret_cast<const BlockQuantization*>(tile);
  const std::byte* activations = tile + kRows * Layout::kHeaderBytes;
  const int32_t* weights = Sums::kReadsParts ? chunk.parts : chunk.words;
  const std::byte* prefetch_address = chunk.prefetch_address;
  BlockScaleCursor scales = chunk.scales;
  const int64_t slice_count = chunk.slice_count, prefetch_stride = chunk.prefetch_stride, stream_stride = chunk.stream_stride;

  for (int64_t first = 0; first < slice_count; first += kBlockSlices, blocks += kRows) {
    Sums sums(blocks, chunk);
    int64_t remaining_slices = kBlockSlices == 1 ? 1 : std::min(kBlockSlices, slice_count - first);
    do {
      TENON_UNROLLED
      for (int step = 0; step < Arithmetic::kStepsPerSlice; ++step) {
        const int64_t stream_offset = step % kStreamCount * stream_stride;
        TENON_UNROLLED
        for (int64_t line = 0; line < kStepBytes; line += 64) __builtin_prefetch(prefetch_address + stream_offset * sizeof(int32_t) + line);
        sums.AccumulateStep(Sums::kReadsParts ? weights : weights + stream_offset, activations + step * Arithmetic::kPartCount * sizeof(int32_t));
        const bool is_last_stream = step % kStreamCount == kStreamCount - 1;
        weights += (Sums::kReadsParts ? Arithmetic::kPartCount : is_last_stream) * kTileWidth;
        if (is_last_stream) prefetch_address += prefetch_stride;
      }
      activations += kRows * Layout::kSliceBytes;
    } while (--remaining_slices > 0);
    sums.AddTo(totals, blocks, scales);
  }
  chunk.prefetch_address = prefetch_address;
}

// By height, from 1.
template <class Arithmetic>
constexpr auto kTileKernels = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array{AccumulateTile<Arithmetic, kIndex + 1>...};
}(std::make_integer_sequence<int, Arithmetic::kTileRows>());

// Applies the scales and the epilogue to the rows from `begin` up to `end` of the panel at `first_column`, and resets
// their totals to 0.
HWY_INLINE void FlushTotals(float* totals, const float* magnitudes, int64_t begin, int64_t end, const QuantizedMatrix& matrix, int64_t first_column,
                            const Epilogue& epilogue) {
  const Writer<float> write(epilogue);
  const int64_t stride = epilogue.stride, columns = matrix.columns;
  TENON_UNROLLED
  for (int vector = 0; vector < kTileVectors; ++vector) {
    const int64_t column = first_column + vector * kLanes;
    if (column >= columns) break;
    const Floats scales = Load(matrix.column_scales + column), bias = Load(epilogue.bias + column);
    for (int64_t row = begin; row < end; ++row) {
      float* const total = totals + row * kTileWidth + vector * kLanes;
      const float magnitude = magnitudes[row];
      if (HWY_LIKELY(magnitude < INFINITY)) write(hn::MulAdd(Load(total) * scales, Splat(magnitude), bias), row * stride + column, columns - column);
      hn::Store(Splat(0), kFloats, total);
    }
  }
}

template <class Arithmetic>
void MultiplyPanels(const QuantizedRows& rows, const QuantizedMatrix& matrix, int64_t begin, int64_t end, const Epilogue& epilogue) {
  constexpr int64_t kSliceWords = Arithmetic::kStepsPerSlice / kStreamCount * kTileWidth;  // In each stream.
  const int64_t slice_count = (matrix.depth + kSliceDepth - 1) / kSliceDepth;
  const int64_t tile_count = (rows.count + Arithmetic::kTileRows - 1) / Arithmetic::kTileRows;
  alignas(64) float totals[QuantizedRows::kMaxCount * kTileWidth];
  std::fill_n(totals, rows.count * kTileWidth, 0.0f);
  WeightChunk<Arithmetic> chunk;
  chunk.words = matrix.words + begin * slice_count * kSliceWords;
  chunk.stream_stride = matrix.stream_stride;
  chunk.prefetch_stride = (kStepBytes + tile_count - 1) / tile_count;
  const int64_t prefetch_distance = std::max<int64_t>(kMinPrefetchDistance, tile_count > 1 ? kChunkSlices * kSliceWords * sizeof(int32_t) : 0);

  for (int64_t panel = begin; panel < end; ++panel) {
    __builtin_prefetch(matrix.column_scales + (panel + 2) * kTileWidth);
    __builtin_prefetch(epilogue.bias + (panel + 2) * kTileWidth);
    for (int64_t slice = 0; slice < slice_count; slice += kChunkSlices) {
      chunk.slice_count = std::min(kChunkSlices, slice_count - slice);
      chunk.prefetch_address = reinterpret_cast<const std::byte*>(chunk.words) + prefetch_distance;
      if constexpr (Arithmetic::kIsInt4) chunk.scales = BlockScaleCursor(matrix, panel, slice);
      if (Arithmetic::kPartCount > 1 && rows.count >= Arithmetic::kTileRows) chunk.SplitWords();
      for (int64_t row = 0; row < rows.count; row += Arithmetic::kTileRows) {
        const int64_t height = std::min(Arithmetic::kTileRows, rows.count - row);
        kTileKernels<Arithmetic>[height - 1](ChunkLayout<Arithmetic>::GetTile(rows, slice / kChunkSlices, row), chunk, totals + row * kTileWidth);
        if (slice + kChunkSlices >= slice_count) FlushTotals(totals, rows.magnitudes, row, row + height, matrix, panel * kTileWidth, epilogue);
      }
      chunk.words += chunk.slice_count * kSliceWords;
    }
  }
}
