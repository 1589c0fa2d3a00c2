// The layout of the normalized GEMM's operands, and the parts of their encoding that every arithmetic shares.

constexpr int64_t kPairWidth = 2 * kLanes;  // Of a panel.
constexpr int64_t kLoopWords = 8;           // In each iteration of the microkernel's loop.

template <class Arithmetic>
constexpr NormalizedGemm kLayout = {.panel_width = kPairWidth, .tile_rows = Arithmetic::kTileRows, .value_bytes = Arithmetic::kValueBytes};

// A result is (sum - the row's term - the column's term) * the row's scale * the column's scale. A term has the type of
// the arithmetic's sums, and is stored as its bits. A tile or a panel needs the fallback if only the arithmetic's
// Fallback is accurate for it.
//
// After this, the tile's rows are interleaved one vector at a time, so that the microkernel reads a single stream.
struct TileHeader {
  float scales[kLanes], terms[2][kLanes];  // By row, and terms for each vector of a panel.
  alignas(4 * kLanes) bool needs_fallback;
};

// After this, each word of the depth has one vector for each half of the panel. A half that needs the fallback has
// negated scales.
struct PanelHeader {
  float scales[kPairWidth], terms[kPairWidth];
};

struct ColumnEncoding {
  Floats scales, terms;
  bool needs_fallback = false;
};

// A tile of the left operand, times the depth scales. It is 0 from `depth` on.
template <int kRows>
struct ScaledRows {
  const float* rows[kRows];
  const float* depth_scales;
  int64_t depth;

  HWY_INLINE Floats Get(int row, int64_t index) const {
    const int64_t offset = std::min(index, depth);  // Within the readable bytes after an operand.
    const auto is_inside = hn::Iota(kInts, 0) < hn::Set(kInts, static_cast<int32_t>(depth - index));
    return hn::IfThenElseZero(hn::RebindMask(kFloats, is_inside), Load(rows[row] + offset) * Load(depth_scales + offset));
  }
};

// One vector of columns of the right operand, times the depth scales. It is 0 from `depth` on.
struct ScaledColumns {
  const float* values;
  const float* depth_scales;
  int64_t depth, stride;

  HWY_INLINE Floats Get(int64_t row) const { return HWY_LIKELY(row < depth) ? Load(values + row * stride) * Splat(depth_scales[row]) : Splat(0); }
};

// Lane i of the result is the sum of the lanes of vectors[i].
template <class Vector, int kCount>
HWY_INLINE Vector SumEachVector(const Vector (&vectors)[kCount]) {
  constexpr hn::DFromV<Vector> kTag;
  const auto merge = [&](Vector a, Vector b) TENON_INLINE_LAMBDA { return hn::InterleaveLower(kTag, a, b) + hn::InterleaveUpper(kTag, a, b); };
  const auto sum_four = [&](int first) TENON_INLINE_LAMBDA {
    const auto get = [&](int i) TENON_INLINE_LAMBDA { return vectors[std::min(first + i, kCount - 1)]; };
    Vector sums = merge(merge(get(0), get(2)), merge(get(1), get(3)));
    if constexpr (kLanes > 8) sums = sums + hn::ConcatLowerUpper(kTag, sums, sums);
    return sums + hn::SwapAdjacentBlocks(sums);
  };
  return kCount <= 4 ? sum_four(0) : hn::IfThenElse(hn::FirstN(kTag, 4), sum_four(0), sum_four(4));
}

// For a row whose squares may overflow or underflow. The result is finite if all the values are.
HWY_NOINLINE double ComputeExtremeNorm(const ScaledRows<1>& row, bool is_large) {
  const float factor = is_large ? 0x1p-80f : 0x1p80f;
  Floats squares = Splat(0);
  for (int64_t i = 0; i < row.depth; i += kLanes) {
    const Floats values = row.Get(0, i) * Splat(factor);
    squares = hn::MulAdd(values, values, squares);
  }
  return std::sqrt(double{SumLanes(squares)}) / factor;
}

// Lane i of the result is `factor` times the norm of row i.
template <int kRows>
HWY_INLINE Floats ComputeNorms(const ScaledRows<kRows>& tile, float factor) {
  Floats squares[kRows] = {};
  for (int64_t i = 0; i < tile.depth; i += kLanes) {
    TENON_UNROLLED
    for (int row = 0; row < kRows; ++row) squares[row] = hn::MulAdd(tile.Get(row, i), tile.Get(row, i), squares[row]);
  }
  const Floats sums = SumEachVector(squares), norms = hn::Sqrt(sums) * Splat(factor);
  const auto is_extreme = hn::Or(sums < Splat(0x1p-100f), sums > Splat(0x1p100f));
  if (HWY_LIKELY(hn::AllFalse(kFloats, is_extreme))) return norms;
  float lanes[kLanes];
  Store(norms, kLanes, lanes);
  const auto extreme_rows = std::bit_cast<std::array<int32_t, kLanes>>(hn::VecFromMask(kFloats, is_extreme).raw);
  for (int row = 0; row < kRows; ++row) {
    if (extreme_rows[row] != 0) lanes[row] = static_cast<float>(factor * ComputeExtremeNorm({{tile.rows[row]}, tile.depth_scales, tile.depth}, lanes[row] > 1));
  }
  return Load(lanes);
}

// Encodes the first kRows rows of a tile, from row `first` of `left`. It repeats the last row if there are too few.
template <class Arithmetic, int kRows>
HWY_INLINE void EncodeTileFrom(const FloatMatrix& left, int64_t first, const float* depth_scales, TileHeader* header) {
  ScaledRows<kRows> tile = {.depth_scales = depth_scales, .depth = left.columns};
  TENON_UNROLLED
  for (int row = 0; row < kRows; ++row) tile.rows[row] = left.data + std::min(first + row, left.rows - 1) * left.stride;
  Arithmetic::EncodeTile(tile, kLayout<Arithmetic>.GetWordCount(tile.depth), *header, reinterpret_cast<float*>(header + 1));
}

template <class Arithmetic>
void EncodeRows(const FloatMatrix& left, const float* depth_scales, std::byte* tiles) {
  for (int64_t first = 0; first < left.rows; first += Arithmetic::kTileRows) {
    auto* const header = reinterpret_cast<TileHeader*>(tiles + kLayout<Arithmetic>.GetRowBytes(left.columns, first));
    if (first + 1 == left.rows) return EncodeTileFrom<Arithmetic, 1>(left, first, depth_scales, header);
    EncodeTileFrom<Arithmetic, Arithmetic::kTileRows>(left, first, depth_scales, header);
  }
}

// Encodes one vector of a panel, whose first column is that of `right`.
template <class Arithmetic, int kVector>
void EncodeHalfPanel(const FloatMatrix& right, const float* depth_scales, PanelHeader* header) {
  constexpr int64_t kOffset = kVector * kLanes;
  const ScaledColumns columns = {right.data + kOffset, depth_scales, right.columns > kOffset ? right.rows : 0, right.stride};
  Floats even_squares = Splat(0), odd_squares = Splat(0), magnitudes = Splat(0);
  for (int64_t row = 0; row < right.rows; row += 2) {
    const Floats even = columns.Get(row), odd = columns.Get(row + 1);
    even_squares = hn::MulAdd(even, even, even_squares);
    odd_squares = hn::MulAdd(odd, odd, odd_squares);
    magnitudes = hn::Max(magnitudes, hn::Max(hn::Abs(even), hn::Abs(odd)));
  }
  // The addend exceeds the norm of any values whose squares underflow.
  const Floats norms = hn::Sqrt(even_squares + odd_squares) + Splat(0x1p-56f);
  const auto [scales, terms, needs_fallback] = Arithmetic::template EncodeColumns<kVector>(
      columns, norms, magnitudes, kLayout<Arithmetic>.GetWordCount(right.rows), reinterpret_cast<float*>(header + 1) + kOffset);
  Store(hn::IfThenZeroElse(magnitudes == Splat(0), scales) * Splat(needs_fallback ? -1 : 1), kLanes, header->scales + kOffset);
  Store(terms, kLanes, header->terms + kOffset);
}

template <class Arithmetic>
void EncodePanels(const FloatMatrix& right, const float* depth_scales, std::byte* panels) {
  for (int64_t first = 0; first < right.columns; first += kPairWidth) {
    auto* const header = reinterpret_cast<PanelHeader*>(panels + kLayout<Arithmetic>.GetPanelBytes(right.rows, first));
    const FloatMatrix rest = {right.data + first, right.rows, right.columns - first, right.stride};
    EncodeHalfPanel<Arithmetic, 0>(rest, depth_scales, header);
    EncodeHalfPanel<Arithmetic, 1>(rest, depth_scales, header);
  }
}

float MeasureRow(const float* row, int64_t count, float* magnitudes) {
  Floats sums = Splat(0), squares = Splat(0);
  for (int64_t i = 0; i < count; i += kLanes) {
    // Weights that are being packed have no padding to read into.
    const Floats values = hn::Abs(count - i >= kLanes ? Load(row + i) : hn::MaskedLoad(hn::FirstN(kFloats, count - i), kFloats, row + i));
    Store(hn::Max(Load(magnitudes + i), values), kLanes, magnitudes + i);
    sums = sums + values;
    squares = hn::MulAdd(values, values, squares);
  }
  const float sum = SumLanes(sums), square_sum = SumLanes(squares);
  if (!std::isfinite(square_sum)) return NAN;
  return square_sum > 0 ? sum / square_sum * sum : 0;
}
