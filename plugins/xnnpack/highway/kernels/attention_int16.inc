// The products of a wide attention tile in int16, for `reduced` precision. Each query, key, and channel of a block's
// values has its own scale, and weights are relative to the largest of their block. No int32 sum can overflow.
#if HWY_ARCH_X86

constexpr float kMaxQuantizedWeight = 8191, kMaxQuantizedValue = 4095;
static_assert(double{kMaxQuantizedWeight} * kMaxQuantizedValue * MaskBits::kKeyCount <= INT32_MAX);

HWY_INLINE float GetMaxQuantizedKey(int64_t depth) { return std::min(32767.0f, std::floor(std::sqrt(2.1e9f / static_cast<float>(depth)))); }

// Magnitudes are compared as integers, so that NaN is the largest.
HWY_INLINE Ints UpdateMagnitudes(Ints magnitudes, Floats values) { return hn::Max(magnitudes, hn::BitCast(kInts, hn::Abs(values))); }
// Within these bounds, scales and their reciprocals are normal numbers.
HWY_INLINE Ints GetMinMagnitudes() { return hn::BitCast(kInts, Splat(1e-30f)); }
HWY_INLINE bool AreQuantizable(Ints magnitudes) { return hn::AllTrue(kFloats, hn::BitCast(kFloats, magnitudes) < Splat(1e15f)); }

// round(even * even_factor) and round(odd * odd_factor), in the halves of each word.
HWY_INLINE Ints RoundToPairs(Floats even, Floats even_factor, Floats odd, Floats odd_factor) {
  constexpr hn::ScalableTag<int16_t> kHalves;
  // The sums' ULP is 1, so their low bits are the rounded products.
  const Floats magic = Splat(0x1.8p23f);
  const Ints high = hn::ShiftLeft<16>(hn::BitCast(kInts, hn::MulAdd(odd, odd_factor, magic)));
  return hn::BitCast(kInts, hn::OddEven(hn::BitCast(kHalves, high), hn::BitCast(kHalves, hn::MulAdd(even, even_factor, magic))));
}

// Quantizes one vector of columns of `row_count` rows, into pairs of rows. Returns false if that is impossible.
HWY_INLINE bool QuantizeColumns(const float* from, int64_t from_stride, int64_t row_count, int64_t lane_count, float max_quantized, int32_t* to,
                                int64_t to_stride, float* scales) {
  Ints magnitudes = GetMinMagnitudes();
  for (int64_t row = 0; row < row_count; ++row) magnitudes = UpdateMagnitudes(magnitudes, Load(from + row * from_stride));
  const Floats largest = KeepFirstLanes(hn::BitCast(kFloats, magnitudes), lane_count, Splat(1)), factor = Splat(max_quantized) / largest;
  Store(largest * Splat(1 / max_quantized), kLanes, scales);
  for (int64_t row = 0; row < row_count; row += 2, from += 2 * from_stride, to += to_stride) {
    hn::StoreU(RoundToPairs(Load(from), factor, row + 1 < row_count ? Load(from + from_stride) : Splat(0), factor), kInts, to);
  }
  return AreQuantizable(hn::BitCast(kInts, largest));
}

HWY_INLINE bool QuantizeQueries(int64_t depth, QueryTile& tile) {
  for (int64_t lane = 0; lane < kWideRows; lane += kLanes) {
    if (!QuantizeColumns(tile.queries + lane, kWideRows, depth, kLanes, GetMaxQuantizedKey(depth), tile.quantized_queries + lane, kWideRows,
                         &tile.query_scales[lane])) {
      return false;
    }
  }
  return true;
}

bool QuantizeKeyBlock(const AttentionParameters& parameters, const KeyBlock& block, QuantizedKeyBlock& quantized) {
  constexpr hn::Rebind<int16_t, hn::ScalableTag<int32_t>> kHalves;
  const int64_t depth = parameters.depth, key_count = block.range.count();
  const float max_quantized = GetMaxQuantizedKey(depth);
  quantized.first_key = block.range.begin;
  for (int64_t key = 0; key < key_count; ++key) {
    const float* const from = block.keys.GetToken(block.range.begin + key);
    Ints magnitudes = GetMinMagnitudes();
    for (int64_t i = 0; i < depth; i += kLanes) magnitudes = UpdateMagnitudes(magnitudes, KeepFirstLanes(Load(from + i), depth - i, Splat(0)));
    if (!AreQuantizable(magnitudes)) return false;
    quantized.key_scales[key] = GetMaxLane(hn::BitCast(kFloats, magnitudes)) / max_quantized;
  }
  for (int64_t key = 0; key < key_count; ++key) {
    const float* const from = block.keys.GetToken(block.range.begin + key);
    const Floats factor = Splat(1 / quantized.key_scales[key]);
    // The channel that pads an odd depth is 0 in the queries.
    auto* const to = reinterpret_cast<int16_t*>(quantized.keys) + key * GetPaddedDepth(depth);
    for (int64_t i = 0; i < depth; i += kLanes) hn::StoreU(hn::DemoteTo(kHalves, hn::NearestInt(Load(from + i) * factor)), kHalves, to + i);
  }
  for (int64_t i = 0; i < parameters.value_depth; i += kLanes) {
    if (!QuantizeColumns(block.values.GetToken(block.range.begin) + i, block.values.token_stride, key_count, parameters.value_depth - i, kMaxQuantizedValue,
                         quantized.values + i, GetPaddedDepth(parameters.value_depth), quantized.value_scales + i)) {
      return false;
    }
  }
  return true;
}

HWY_INLINE void ComputeQuantizedScores(int64_t depth, const KeyBlock& block, const QueryTile& tile, float* scores) {
  const int64_t offset = block.range.begin - block.quantized->first_key, stride = GetPaddedDepth(depth) / 2;
  MultiplyPanel<int32_t>({.left = block.quantized->keys + offset * stride, .row_count = block.range.count(), .row_stride = stride,
                          .step_count = (depth + 1) / 2, .step_stride = 1, .panel = tile.quantized_queries, .result = scores,
                          .row_scales = &block.quantized->key_scales[offset], .column_scales = tile.query_scales.data()});
}

// `scores` has a padding row on each side, which completes the pairs of keys at the ends of the range.
HWY_INLINE void AccumulateQuantizedValues(int64_t value_depth, const KeyBlock& block, float* scores, QueryTile& tile) {
  constexpr float kMinimax[] = {0.0550089308f, 0.242210984f, 0.69328293f, 1};  // Relative error 1e-4.
  const int64_t offset = block.range.begin - block.quantized->first_key, key_count = block.range.count();
  const int64_t pair_count = (offset % 2 + key_count + 1) / 2;
  HWY_ALIGN int32_t weights[MaskBits::kKeyCount / 2 * kWideRows];
  HWY_ALIGN float decays[kWideRows], weight_scales[kWideRows];
  for (int64_t lane = 0; lane < kWideRows; lane += kLanes) {
    Store(Splat(-INFINITY), kLanes, scores - kWideRows + lane);
    Store(Splat(-INFINITY), kLanes, scores + key_count * kWideRows + lane);
    const Floats pivot = FindLargestScores(scores + lane, key_count, Splat(-FLT_MAX));
    const float* from = scores - offset % 2 * kWideRows + lane;
    Floats even_sums = Splat(0), odd_sums = Splat(0);
    for (int64_t pair = 0; pair < pair_count; ++pair, from += 2 * kWideRows) {
      const SplitExponential even(Load(from) - pivot), odd(Load(from + kWideRows) - pivot);
      const Floats even_factor = even.EvaluateFraction(kMinimax, kMaxQuantizedWeight), odd_factor = odd.EvaluateFraction(kMinimax, kMaxQuantizedWeight);
      even_sums = hn::MulAdd(even.power, even_factor, even_sums);
      odd_sums = hn::MulAdd(odd.power, odd_factor, odd_sums);
      hn::StoreU(RoundToPairs(even.power, even_factor, odd.power, odd_factor), kInts, weights + pair * kWideRows + lane);
    }
    const Floats previous = Load(&tile.maxima[lane]), maximum = hn::Max(previous, pivot);
    const Floats decay = ComputeWeight(previous - maximum), weight_scale = ComputeWeight(pivot - maximum, kWeightUnit / kMaxQuantizedWeight);
    Store(maximum, kLanes, &tile.maxima[lane]);
    Store(hn::MulAdd(Load(&tile.sums[lane]), decay, (even_sums + odd_sums) * weight_scale), kLanes, &tile.sums[lane]);
    Store(decay, kLanes, decays + lane);
    Store(weight_scale, kLanes, weight_scales + lane);
  }
  const int64_t stride = GetPaddedDepth(value_depth);
  MultiplyPanel<int32_t>({.left = block.quantized->values + offset / 2 * stride, .row_count = value_depth, .row_stride = 1, .step_count = pair_count,
                          .step_stride = stride, .panel = weights, .result = tile.totals, .decays = decays,
                          .row_scales = block.quantized->value_scales, .column_scales = weight_scales});
}

#endif
