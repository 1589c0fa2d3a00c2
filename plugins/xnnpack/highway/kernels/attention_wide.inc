// Attention for a tile with a query row in each lane. Its queries, scores and totals are transposed, so softmax needs no
// reduction across lanes. Surplus lanes repeat the last row.

constexpr hn::Full128<float> kQuad;
using Quad = hn::Vec<hn::Full128<float>>;

// Calls `store(i, column i)` for the 4x4 matrix whose row i is `load(i)`.
template <class LoadRow, class StoreColumn>
HWY_INLINE void TransposeQuads(const LoadRow& load, const StoreColumn& store) {
  const Quad a = load(0), b = load(1), c = load(2), d = load(3);
  const Quad lower_even = hn::InterleaveLower(kQuad, a, c), lower_odd = hn::InterleaveLower(kQuad, b, d);
  const Quad upper_even = hn::InterleaveUpper(kQuad, a, c), upper_odd = hn::InterleaveUpper(kQuad, b, d);
  store(0, hn::InterleaveLower(kQuad, lower_even, lower_odd));
  store(1, hn::InterleaveUpper(kQuad, lower_even, lower_odd));
  store(2, hn::InterleaveLower(kQuad, upper_even, upper_odd));
  store(3, hn::InterleaveUpper(kQuad, upper_even, upper_odd));
}

HWY_INLINE std::array<QueryRow, 4> GetFourRows(const QueryTile& tile, int64_t lane) {
  const int64_t last = tile.row_count - 1;
  return {tile.rows[std::min(lane, last)], tile.rows[std::min(lane + 1, last)], tile.rows[std::min(lane + 2, last)], tile.rows[std::min(lane + 3, last)]};
}

void InitializeWideTile(const AttentionParameters& parameters, QueryTile& tile) {
  const int64_t depth = parameters.depth;
  const Quad scale = hn::Set(kQuad, parameters.scale);
  for (int64_t lane = 0; lane < kWideRows; lane += 4) {
    const auto rows = GetFourRows(tile, lane);
    float* const to = tile.queries + lane;
    for (int64_t channel = 0; channel < depth; channel += 4) {
      TransposeQuads([&](int i) TENON_INLINE_LAMBDA { return hn::LoadU(kQuad, rows[i].query + channel); },
                     [&](int i, Quad values) TENON_INLINE_LAMBDA { hn::StoreU(values * scale, kQuad, to + (channel + i) * kWideRows); });
    }
  }
  ResetSoftmax(tile, (parameters.value_depth + 3) / 4 * 4 * kWideRows);
#if HWY_ARCH_X86
  if (tile.quantized_queries && !QuantizeQueries(depth, tile)) tile.quantized_queries = nullptr;
#endif
}

HWY_INLINE void ComputeWideScores(int64_t depth, const KeyBlock& block, const QueryTile& tile, float* scores) {
  static constexpr auto kOnes = [] {
    std::array<float, kWideRows> ones;
    ones.fill(1);
    return ones;
  }();
  const HeadMatrix& keys = block.keys;
  for (int64_t channel = 0; channel < depth; channel += kMaxSequentialTerms) {
    MultiplyPanel<float>({.left = keys.GetToken(block.range.begin) + channel * keys.channel_stride, .row_count = block.range.count(),
                          .row_stride = keys.token_stride, .step_count = std::min(kMaxSequentialTerms, depth - channel), .step_stride = keys.channel_stride,
                          .panel = tile.queries + channel * kWideRows, .result = scores, .decays = channel > 0 ? kOnes.data() : nullptr});
  }
}

HWY_INLINE void ApplyWideMask(MaskFormat format, KeyRange range, const QueryTile& tile, float* scores) {
  for (int64_t lane = 0; lane < kWideRows; lane += 4) {
    const auto rows = GetFourRows(tile, lane);
    for (int64_t key = 0; key < range.count(); key += 4) {
      TransposeQuads([&](int i) TENON_INLINE_LAMBDA { return LoadMask(kQuad, format, rows[i].mask, range.begin + key); },
                     [&](int i, Quad mask) TENON_INLINE_LAMBDA { ApplyMask(kQuad, format, mask, scores + (key + i) * kWideRows + lane); });
    }
  }
}

HWY_INLINE void AccumulateWideValues(int64_t value_depth, const KeyBlock& block, float* scores, QueryTile& tile) {
  const int64_t key_count = block.range.count();
  HWY_ALIGN float decays[kWideRows];
  for (int64_t lane = 0; lane < kWideRows; lane += kLanes) {
    const Floats previous = Load(&tile.maxima[lane]), pivot = FindLargestScores(scores + lane, key_count, previous);
    const Floats decay = ComputeWeight(previous - pivot);
    Floats sums = Splat(0);
    for (float* row = scores + lane; row < scores + key_count * kWideRows; row += kWideRows) {
      const Floats weights = ComputeWeight(Load(row) - pivot, kWeightUnit);
      Store(weights, kLanes, row);
      sums = sums + weights;
    }
    Store(pivot, kLanes, &tile.maxima[lane]);
    Store(hn::MulAdd(Load(&tile.sums[lane]), decay, sums), kLanes, &tile.sums[lane]);
    Store(decay, kLanes, decays + lane);
  }
  MultiplyPanel<float>({.left = block.values.GetToken(block.range.begin), .row_count = value_depth, .row_stride = block.values.channel_stride,
                        .step_count = key_count, .step_stride = block.values.token_stride, .panel = scores, .result = tile.totals, .decays = decays});
}

void AccumulateWideTile(const AttentionParameters& parameters, const KeyBlock& block, QueryTile& tile) {
  HWY_ALIGN float padded_scores[(MaskBits::kKeyCount + 2) * kWideRows];
  float* const scores = padded_scores + kWideRows;
  const auto adjust_scores = [&]() TENON_INLINE_LAMBDA {
    if (parameters.logit_cap != 0) ApplyLogitCap(parameters.logit_cap, scores, block.range.count() * kWideRows);
    if (block.applies_mask) ApplyWideMask(parameters.mask, block.range, tile, scores);
  };
#if HWY_ARCH_X86
  if (block.quantized && tile.quantized_queries) {
    ComputeQuantizedScores(parameters.depth, block, tile, scores);
    adjust_scores();
    return AccumulateQuantizedValues(parameters.value_depth, block, scores, tile);
  }
#endif
  ComputeWideScores(parameters.depth, block, tile, scores);
  adjust_scores();
  AccumulateWideValues(parameters.value_depth, block, scores, tile);
}

void WriteWideTile(const AttentionParameters& parameters, const QueryTile& tile) {
  const int64_t value_depth = parameters.value_depth;
  for (int64_t lane = 0; lane < tile.row_count; lane += 4) {
    const auto rows = GetFourRows(tile, lane);
    float factors[4];
    for (int i = 0; i < 4; ++i) factors[i] = GetOutputFactor(parameters, tile.sums[lane + i]);
    const Quad factor = hn::LoadU(kQuad, factors);
    const float* const from = tile.totals + lane;
    for (int64_t channel = 0; channel < value_depth; channel += 4) {
      TransposeQuads([&](int i) TENON_INLINE_LAMBDA { return hn::LoadU(kQuad, from + (channel + i) * kWideRows) * factor; },
                     [&](int i, Quad values) TENON_INLINE_LAMBDA {
                       float* const to = rows[i].output + channel;
                       channel + 4 <= value_depth ? hn::StoreU(values, kQuad, to) : StoreByHalves(values, value_depth - channel, to);
                     });
    }
  }
}
