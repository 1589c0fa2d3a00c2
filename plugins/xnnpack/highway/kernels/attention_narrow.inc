// Attention for a few query rows, which read each key and value once, in place. Lanes lie along whichever axis of the
// keys or values is contiguous.

constexpr int kNarrowRows = HWY_TARGET == HWY_AVX2 ? 3 : 4;
constexpr int64_t kNarrowKeys = 256;
// The number of accumulators for each query row.
constexpr int kNarrowWays = 4;

// Multiplies a few rows by a matrix whose rows are contiguous.
struct NarrowProduct {
  const float* left;  // Rows are padded with zeros to whole vectors.
  int64_t left_stride;
  const float* matrix;
  int64_t matrix_stride, matrix_rows, matrix_columns;
  float* result;  // Rows are padded to kNarrowWays vectors.
  int64_t result_stride;
  // As many rows, which are needed soon.
  const float* prefetched;
  int64_t prefetched_stride;
};

// Prefetches the counterpart of each element that a product reads. The product visits `kRowsPerPass` rows together,
// `kColumnsPerPass` columns at a time; if the prefetched rows are dense, they are visited in address order instead,
// which the hardware prefetcher then follows too.
template <int64_t kRowsPerPass, int64_t kColumnsPerPass>
class Prefetcher {
 public:
  HWY_INLINE explicit Prefetcher(const NarrowProduct& product) : data_(product.prefetched), pass_stride_(product.prefetched_stride) {
    const bool is_dense = pass_stride_ == product.matrix_columns;
    column_stride_ = is_dense ? kRowsPerPass : 1;
    row_stride_ = is_dense ? kColumnsPerPass : pass_stride_;
  }

  HWY_INLINE void operator()(int64_t first_row, int64_t column, int64_t row_in_pass) const {
    const float* const from = data_ + first_row * pass_stride_ + column * column_stride_ + row_in_pass * row_stride_;
    TENON_UNROLLED
    for (int64_t i = 0; i < kColumnsPerPass; i += 16) __builtin_prefetch(from + i);
  }

 private:
  const float* data_;
  int64_t pass_stride_, column_stride_, row_stride_;
};

template <class Vector>
HWY_INLINE auto SumBlocks(Vector values) {
  if constexpr (sizeof(Vector) == 16) {
    return values;
  } else {
    constexpr hn::Half<hn::DFromV<Vector>> kHalf;
    return SumBlocks(hn::LowerHalf(kHalf, values) + hn::UpperHalf(kHalf, values));
  }
}

// The sum of each vector's lanes.
HWY_INLINE hn::Vec<hn::Full128<float>> SumFourVectors(const Floats (&vectors)[4]) {
  const auto add_pairs = [](Floats a, Floats b) TENON_INLINE_LAMBDA { return hn::InterleaveLower(kFloats, a, b) + hn::InterleaveUpper(kFloats, a, b); };
  return SumBlocks(add_pairs(add_pairs(vectors[0], vectors[2]), add_pairs(vectors[1], vectors[3])));
}

// result = left . matrix^T
template <int kRows>
void MultiplyByRows(const NarrowProduct& arguments) {
  const NarrowProduct product = arguments;  // A local copy, which stores cannot alias.
  const Prefetcher<kNarrowWays, kLanes> prefetch(product);
  for (int64_t first = 0; first < product.matrix_rows; first += kNarrowWays) {
    const float* matrix_rows[kNarrowWays];
    TENON_UNROLLED
    for (int way = 0; way < kNarrowWays; ++way) matrix_rows[way] = product.matrix + std::min(first + way, product.matrix_rows - 1) * product.matrix_stride;
    Floats totals[kRows][kNarrowWays] = {};
    const auto accumulate = [&](int64_t column, int64_t lane_count) TENON_INLINE_LAMBDA {
      TENON_UNROLLED
      for (int way = 0; way < kNarrowWays; ++way) {
        prefetch(first, column, way);
        const Floats values = KeepFirstLanes(Load(matrix_rows[way] + column), lane_count, Splat(0));
        TENON_UNROLLED
        for (int row = 0; row < kRows; ++row) totals[row][way] = hn::MulAdd(Load(product.left + row * product.left_stride + column), values, totals[row][way]);
      }
    };
    int64_t column = 0;
    for (; column + kLanes <= product.matrix_columns; column += kLanes) accumulate(column, kLanes);
    if (column < product.matrix_columns) accumulate(column, product.matrix_columns - column);
    TENON_UNROLLED
    for (int row = 0; row < kRows; ++row) hn::StoreU(SumFourVectors(totals[row]), hn::Full128<float>(), product.result + row * product.result_stride + first);
  }
}

// result = left . matrix. It finishes a few matrix rows at a time, so that it reads memory nearly in order.
template <int kRows>
void MultiplyByColumns(const NarrowProduct& arguments) {
  constexpr int64_t kRowsPerPass = 16;
  const NarrowProduct product = arguments;
  const Prefetcher<kRowsPerPass, kNarrowWays * kLanes> prefetch(product);
  const int64_t last_vector = (product.matrix_columns - 1) / kLanes * kLanes;
  for (int64_t first = 0; first < product.matrix_rows; first += kRowsPerPass) {
    const int64_t end = std::min(first + kRowsPerPass, product.matrix_rows);
    for (int64_t column = 0; column < product.matrix_columns; column += kNarrowWays * kLanes) {
      Floats totals[kRows][kNarrowWays] = {};
      for (int64_t index = first; index < end; ++index) {
        prefetch(first, column, index - first);
        TENON_UNROLLED
        for (int way = 0; way < kNarrowWays; ++way) {
          const float* const from = product.matrix + index * product.matrix_stride + std::min(column + way * kLanes, last_vector);
          const Floats values = Load(from);
          TENON_UNROLLED
          for (int row = 0; row < kRows; ++row) totals[row][way] = hn::MulAdd(Splat(product.left[row * product.left_stride + index]), values, totals[row][way]);
        }
      }
      TENON_UNROLLED
      for (int i = 0; i < kRows * kNarrowWays; ++i) {
        float* const to = product.result + i / kNarrowWays * product.result_stride + column + i % kNarrowWays * kLanes;
        const Floats total = totals[i / kNarrowWays][i % kNarrowWays];
        Store(first == 0 ? total : total + Load(to), kLanes, to);
      }
    }
  }
}

HWY_INLINE void MultiplyNarrow(const NarrowProduct& product, int64_t row_count, bool by_rows) {
  static constexpr auto kByRowCount = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{std::array{&MultiplyByColumns<kIndex + 1>, &MultiplyByRows<kIndex + 1>}...};
  }(std::make_integer_sequence<int, kNarrowRows>());
  kByRowCount[row_count - 1][by_rows](product);
}

// Describes the block's part of `head` by its contiguous rows, which are tokens or channels.
HWY_INLINE void SetMatrix(const KeyBlock& block, const HeadMatrix& head, int64_t depth, NarrowProduct& product) {
  const KeyRange range = block.range;
  const bool has_token_rows = head.channel_stride == 1;
  product.matrix = head.GetToken(range.begin);
  product.matrix_stride = has_token_rows ? head.token_stride : head.channel_stride;
  product.matrix_rows = has_token_rows ? range.count() : depth;
  product.matrix_columns = has_token_rows ? depth : range.count();
  if (block.interleaved_head) {
    // Memory is fastest in sequence, so each head prefetches a contiguous share of the next block of all heads.
    product.prefetched = head.GetToken(range.end) + *block.interleaved_head * (range.count() - 1) * depth;
    product.prefetched_stride = depth;
  } else {
    product.prefetched = product.matrix + (has_token_rows ? 8 : 4) * product.matrix_stride;
    product.prefetched_stride = product.matrix_stride;
  }
}

void InitializeNarrowTile(const AttentionParameters& parameters, QueryTile& tile) {
  for (int64_t row = 0; row < tile.row_count; ++row) {
    for (int64_t i = 0; i < parameters.depth; i += kLanes) {
      const Floats scaled = KeepFirstLanes(Load(tile.rows[row].query + i) * Splat(parameters.scale), parameters.depth - i, Splat(0));
      Store(scaled, kLanes, tile.queries + row * GetPaddedDepth(parameters.depth) + i);
    }
  }
  ResetSoftmax(tile, tile.row_count * GetPaddedDepth(parameters.value_depth));
}

// Replaces one row's scores with weights. Returns the factor for what the row has accumulated so far.
HWY_INLINE float UpdateNarrowSoftmax(float* scores, int64_t count, float& maximum, float& sum) {
  Store(Splat(-INFINITY), kLanes, scores + count);
  Floats largest = Splat(maximum), sums = Splat(0);
  for (int64_t i = 0; i < count; i += kLanes) largest = hn::Max(largest, Load(scores + i));
  const float pivot = GetMaxLane(largest), decay = hn::GetLane(ComputeWeight(Splat(maximum - pivot)));
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats weights = ComputeWeight(Load(scores + i) - Splat(pivot), kWeightUnit);
    Store(weights, kLanes, scores + i);
    sums = sums + weights;
  }
  maximum = pivot;
  sum = sum * decay + SumLanes(sums);
  return decay;
}

void AccumulateNarrowTile(const AttentionParameters& parameters, const KeyBlock& block, QueryTile& tile) {
  constexpr int64_t kScoreStride = kNarrowKeys + kLanes;
  HWY_ALIGN float scores[kNarrowRows][kScoreStride];
  const int64_t key_count = block.range.count(), total_stride = GetPaddedDepth(parameters.value_depth);
  NarrowProduct product = {.left = tile.queries, .left_stride = GetPaddedDepth(parameters.depth), .result = scores[0], .result_stride = kScoreStride};
  SetMatrix(block, block.keys, parameters.depth, product);
  MultiplyNarrow(product, tile.row_count, block.keys.channel_stride == 1);

  float decays[kNarrowRows];
  for (int64_t row = 0; row < tile.row_count; ++row) {
    if (parameters.logit_cap != 0) ApplyLogitCap(parameters.logit_cap, scores[row], key_count);
    for (int64_t i = 0; block.applies_mask && i < key_count; i += kLanes) {
      ApplyMask(kFloats, parameters.mask, LoadMask(kFloats, parameters.mask, tile.rows[row].mask, block.range.begin + i), scores[row] + i);
    }
    decays[row] = UpdateNarrowSoftmax(scores[row], key_count, tile.maxima[row], tile.sums[row]);
  }

  product = {.left = scores[0], .left_stride = kScoreStride, .result = tile.block_totals, .result_stride = total_stride};
  SetMatrix(block, block.values, parameters.value_depth, product);
  MultiplyNarrow(product, tile.row_count, block.values.channel_stride != 1);
  for (int64_t row = 0; row < tile.row_count; ++row) {
    for (int64_t i = row * total_stride; i < row * total_stride + parameters.value_depth; i += kLanes) {
      Store(hn::MulAdd(Load(tile.totals + i), Splat(decays[row]), Load(tile.block_totals + i)), kLanes, tile.totals + i);
    }
  }
}

void WriteNarrowTile(const AttentionParameters& parameters, const QueryTile& tile) {
  for (int64_t row = 0; row < tile.row_count; ++row) {
    const Floats factor = Splat(GetOutputFactor(parameters, tile.sums[row]));
    const float* const totals = tile.totals + row * GetPaddedDepth(parameters.value_depth);
    for (int64_t i = 0; i < parameters.value_depth; i += kLanes) Store(Load(totals + i) * factor, parameters.value_depth - i, tile.rows[row].output + i);
  }
}
