// Quantizes the rows of a dynamic-range product, symmetrically, with a scale for each block.

// Compares the bits of floats, which order NaN above infinity. The lower bound keeps 2^15 / magnitude finite.
HWY_INLINE float FindMaxMagnitude(const float* from, int64_t count) {
  Ints largest = hn::BitCast(kInts, Splat(0x1p-112f));
  for (int64_t first = 0; first < count; first += kSliceDepth) {
    TENON_UNROLLED
    for (int64_t i = 0; i < kSliceDepth; i += kLanes) largest = hn::Max(largest, hn::BitCast(kInts, hn::Abs(Load(from + first + i))));
  }
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(kInts, largest)));
}

// Narrows two vectors to activations, with those of each part of a packed word side by side.
template <class Arithmetic>
HWY_INLINE void StoreActivations(Ints first, Ints second, std::byte* to) {
  using Activation = typename Arithmetic::Activation;
  constexpr hn::ScalableTag<int16_t> kHalves;
  constexpr hn::Rebind<Activation, hn::ScalableTag<int16_t>> kActivations;
  constexpr hn::Repartition<uint8_t, hn::Rebind<Activation, hn::ScalableTag<int16_t>>> kActivationBytes;
  alignas(16) static constexpr uint8_t kOrders[2][16] = {{0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15},
                                                         {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15}};
  const auto halves = hn::ConcatEven(kHalves, hn::BitCast(kHalves, second), hn::BitCast(kHalves, first));
  auto bytes = hn::Zero(kActivationBytes);
  if constexpr (sizeof(Activation) == 1) {
    bytes = hn::BitCast(kActivationBytes, hn::DemoteTo(kActivations, halves));
  } else {
    bytes = hn::BitCast(kActivationBytes, halves);
  }
  if constexpr (Arithmetic::kPartCount > 1) bytes = hn::TableLookupBytes(bytes, hn::LoadDup128(kActivationBytes, kOrders[Arithmetic::kIsInt4]));
  hn::StoreU(bytes, kActivationBytes, reinterpret_cast<uint8_t*>(to));
}

// Writes the slices of `count` values, `stride` bytes apart, and returns the block's initial sum.
template <class Arithmetic>
HWY_INLINE uint32_t QuantizeBlock(const float* from, int64_t count, float magnitude, bool pairs_products, std::byte* to, int64_t stride) {
  const Floats inverse_scale = Splat(Arithmetic::kMaxActivation / magnitude);
  // The ULP of a sum with this is 1, so the addition rounds to an integer.
  const Floats rounder = Splat(0x1.8p23f);
  Ints sums = hn::Zero(kInts), pair_products = hn::Zero(kInts);
  for (int64_t first = 0; first < count; first += kSliceDepth, to += stride) {
    Ints values[kSliceDepth / kLanes];
    TENON_UNROLLED
    for (int i = 0; i < kSliceDepth / kLanes; ++i) {
      values[i] = hn::BitCast(kInts, hn::MulAdd(Load(from + first + i * kLanes), inverse_scale, rounder)) - hn::BitCast(kInts, rounder);
      sums = sums + values[i];
      if constexpr (Arithmetic::kPairsProducts) pair_products = pair_products + values[i] * hn::Shuffle2301(values[i]);
      if (i % 2 == 1) StoreActivations<Arithmetic>(values[i - 1], values[i], to + (i - 1) * kLanes * sizeof(typename Arithmetic::Activation));
    }
  }
  uint32_t initial_sum = Arithmetic::GetInitialSum(hn::GetLane(hn::SumOfLanes(kInts, sums)));
  if (!pairs_products) return initial_sum;
  // Both lanes of a pair hold its product.
  int32_t lanes[kLanes];
  hn::StoreU(pair_products, kInts, lanes);
  for (int64_t lane = 0; lane < kLanes; lane += 2) initial_sum -= lanes[lane];
  return initial_sum;
}

// `tile_row` is the row's index in a tile of `height` rows, which starts at `first_row`. Returns the row's magnitude.
template <class Arithmetic>
HWY_INLINE float QuantizeRow(const float* from, int64_t depth, const QuantizedRows& rows, int64_t first_row, int64_t tile_row, int64_t height) {
  using Layout = ChunkLayout<Arithmetic>;
  constexpr int64_t kBlockDepth = Arithmetic::kBlockDepth;
  const auto get_block = [&](uint64_t first) TENON_INLINE_LAMBDA -> BlockQuantization& {
    return reinterpret_cast<BlockQuantization*>(Layout::GetTile(rows, first / kChunkDepth, first_row))[first % kChunkDepth / kBlockDepth * height + tile_row];
  };
  // A last block that ends within a slice is read from a copy, padded with zeros.
  float padded[kBlockDepth];
  const int64_t padded_depth = (depth + kSliceDepth - 1) / kSliceDepth * kSliceDepth;
  const int64_t first_padded = padded_depth == depth ? depth : depth / kBlockDepth * kBlockDepth;
  if (first_padded < depth) std::fill(std::copy(from + first_padded, from + depth, padded), padded + (padded_depth - first_padded), 0.0f);
  const auto get_values = [&](int64_t first) TENON_INLINE_LAMBDA { return first < first_padded ? from + first : padded; };

  // Each block's scale first holds its magnitude.
  uint32_t magnitude_bits = 0;
  for (int64_t first = 0; first < depth; first += kBlockDepth) {
    const float magnitude = get_block(first).scale = FindMaxMagnitude(get_values(first), std::min(kBlockDepth, padded_depth - first));
    magnitude_bits = std::max(magnitude_bits, std::bit_cast<uint32_t>(magnitude));
  }
  const auto magnitude = std::bit_cast<float>(magnitude_bits);
  if (!std::isfinite(magnitude)) return magnitude;
  const bool pairs_products = Arithmetic::kPairsProducts && height == Arithmetic::kTileRows;
  for (int64_t first = 0; first < depth; first += kBlockDepth) {
    const int64_t slice = first % kChunkDepth / kSliceDepth;
    std::byte* const to = Layout::GetTile(rows, first / kChunkDepth, first_row) + height * Layout::kHeaderBytes + (slice * height + tile_row) * Layout::kSliceBytes;
    BlockQuantization& block = get_block(first);
    block.initial_sum = QuantizeBlock<Arithmetic>(get_values(first), std::min(kBlockDepth, padded_depth - first), block.scale, pairs_products, to, height * Layout::kSliceBytes);
    block.scale = block.scale / magnitude * (1 / Arithmetic::kMaxActivation);
  }
  return magnitude;
}

template <class Arithmetic>
void QuantizeRows(const float* from, int64_t depth, const QuantizedRows& rows) {
  const QuantizedRows local = rows;  // Which stores of bytes cannot alias.
  for (int64_t first = 0; first < local.count; first += Arithmetic::kTileRows) {
    const int64_t height = std::min(Arithmetic::kTileRows, local.count - first);
    for (int64_t row = first; row < first + height; ++row) local.magnitudes[row] = QuantizeRow<Arithmetic>(from + row * depth, depth, local, first, row - first, height);
  }
}
