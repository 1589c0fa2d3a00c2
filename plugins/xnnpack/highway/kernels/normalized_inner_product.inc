// Winograd's inner product (1968): a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1. The last two products
// depend on only the row or only the column, so their sums are computed while encoding. That replaces two FMAs by one
// FMA and two additions, which have their own execution units. Each pair of the depth is computed this way for one
// vector of the panel and directly for the other, so four products take three FMAs.
//
// Of each four pairs, 0 and 2 use the identity for the first vector, and 1 and 3 for the second. 2 and 3 use it negated,
// -(a0 - b1) * (a1 - b0) + a0 * a1 + b0 * b1, so that the extra products cancel even if all values are positive.
// All scales are powers of two, so encoding is exact.

// Direct sums of the same operands.
struct DirectArithmetic {
  using Sums = Floats;
  static constexpr int kTileRows = HWY_TARGET == HWY_AVX2 ? 5 : 8;
  static constexpr int64_t kValueBytes = 4, kBlockWords = kMaxSequentialTerms;

  template <int kPair>
  static HWY_INLINE void AccumulatePair(const float* left, const Floats (&right)[2][2], Sums (&sums)[2]) {
    TENON_UNROLLED
    for (int i = 0; i < 4; ++i) sums[i % 2] = hn::MulAdd(Splat(left[i / 2]), right[i / 2][i % 2], sums[i % 2]);
  }
  static HWY_INLINE Floats ConvertSums(Sums sums, Floats /*row_term*/, Floats /*column_terms*/) { return sums; }
};

struct InnerProductArithmetic : DirectArithmetic {
  using Fallback = DirectArithmetic;

  template <int kPair>
  static HWY_INLINE void AccumulatePair(const float* left, const Floats (&right)[2][2], Sums (&sums)[2]) {
    constexpr int kPaired = kPair % 2, kDirect = 1 - kPaired;
    const Floats first = Splat(left[0]), second = Splat(left[1]);
    // As assembly with fixed temporaries, since AVX2 has no register to spare and the compiler would spill accumulators.
#if HWY_TARGET == HWY_AVX3
    register auto a0 asm("zmm14") = first.raw;
    register auto a1 asm("zmm15") = second.raw;
#else
    register auto a0 asm("ymm14") = first.raw;
    register auto a1 asm("ymm15") = second.raw;
#endif
    asm volatile(
        "vfmadd231ps %[c0], %[a0], %[direct]\n"
        "vfmadd231ps %[c1], %[a1], %[direct]\n"
        ".if %c[pair] < 2\n"
        "vaddps %[b1], %[a0], %[a0]\n"
        "vaddps %[b0], %[a1], %[a1]\n"
        "vfmadd231ps %[a1], %[a0], %[paired]\n"
        ".else\n"
        "vsubps %[b1], %[a0], %[a0]\n"
        "vsubps %[b0], %[a1], %[a1]\n"
        "vfnmadd231ps %[a1], %[a0], %[paired]\n"
        ".endif"
        : [paired] "+v"(sums[kPaired].raw), [direct] "+v"(sums[kDirect].raw), [a0] "+&v"(a0), [a1] "+&v"(a1)
        : [b0] "v"(right[0][kPaired].raw), [b1] "v"(right[1][kPaired].raw), [c0] "v"(right[0][kDirect].raw), [c1] "v"(right[1][kDirect].raw), [pair] "i"(kPair));
  }

  static HWY_INLINE Floats ConvertSums(Sums sums, Floats row_term, Floats column_terms) { return sums - (row_term + column_terms); }

  static HWY_INLINE Floats RoundToPowerOfTwo(Floats values) { return hn::And(values * Splat(1.41421356f), Splat(INFINITY)); }

  // A result is about 1 / sqrt(depth), and so is the root of `squares`, the sum of the squared extra products, unless
  // both values of a pair are outliers. The rounding errors of so large a product would exceed the default precision.
  static HWY_INLINE bool HasOutlierPair(Floats squares, int64_t depth) {
    constexpr float kMaxRatio = 8;
    return !hn::AllTrue(kFloats, squares * Splat(static_cast<float>(depth)) <= Splat(kMaxRatio * kMaxRatio));
  }

  // Likewise for `terms`, the sum of the extra products, which is far larger if the values have a period of 8 or 16.
  static HWY_INLINE bool HasLargeTerm(Floats terms, int64_t depth) {
    constexpr float kMaxRatio = 5;
    return !hn::AllTrue(kFloats, terms * terms * Splat(static_cast<float>(depth)) <= Splat(kMaxRatio * kMaxRatio));
  }

  template <int kRows>
  static HWY_INLINE void EncodeTile(const ScaledRows<kRows>& tile, int64_t word_count, TileHeader& header, float* words) {
    const Floats norms = KeepFirstLanes(ComputeNorms(tile, 1), kRows, Splat(1));
    const auto is_in_range = hn::And(norms > Splat(0x1p-120f), norms < Splat(0x1p120f));
    const Floats scales = hn::IfThenElse(is_in_range, RoundToPowerOfTwo(norms), Splat(1));
    float factors[kLanes];
    Store(Splat(1) / scales, kLanes, factors);
    Floats terms[kRows] = {}, squares[kRows] = {};  // Both lanes of a pair hold its product.
    for (int64_t i = 0; i < word_count; i += kLanes) {
      TENON_UNROLLED
      for (int row = 0; row < kRows; ++row) {
        const Floats values = tile.Get(row, i) * Splat(factors[row]), products = values * hn::Reverse2(kFloats, values);
        Store(values, kLanes, words + i * kTileRows + row * kLanes);
        // Products of opposite sign cancel before they are summed, so that a large mean leaves no rounding error.
        terms[row] = terms[row] + (products - hn::SwapAdjacentBlocks(products));
        squares[row] = hn::MulAdd(products, products, squares[row]);
      }
    }
    // By lane, for the first vector. Those for the second are two lanes later.
    static constexpr float kSigns[] = {0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0};
    bool has_large_term = false;
    for (int vector = 0; vector < 2; ++vector) {
      Floats signed_terms[kRows];
      TENON_UNROLLED
      for (int row = 0; row < kRows; ++row) signed_terms[row] = terms[row] * Load(kSigns + 2 - 2 * vector);
      const Floats sums = SumEachVector(signed_terms);
      Store(sums, kLanes, header.terms[vector]);
      has_large_term |= HasLargeTerm(sums, tile.depth);
    }
    const auto is_zero = norms == Splat(0);
    Store(hn::IfThenZeroElse(is_zero, scales), kLanes, header.scales);
    header.needs_fallback = has_large_term || !hn::AllTrue(kFloats, hn::Or(is_in_range, is_zero)) || HasOutlierPair(SumEachVector(squares) * Splat(0.5f), tile.depth);
  }

  template <int kVector>
  static HWY_INLINE ColumnEncoding EncodeColumns(const ScaledColumns& columns, Floats norms, Floats /*magnitudes*/, int64_t word_count, float* words) {
    const Floats scales = RoundToPowerOfTwo(norms), factors = Splat(1) / scales;
    Floats terms = Splat(0), squares = Splat(0);
    for (int64_t row = 0; row < word_count; row += kLoopWords) {
      Floats values[kLoopWords];
      TENON_UNROLLED
      for (int i = 0; i < kLoopWords; ++i) {
        values[i] = columns.Get(row + i) * factors;
        Store(values[i], kLanes, words + (row + i) * kPairWidth);
      }
      const Floats added = values[2 * kVector] * values[2 * kVector + 1], subtracted = values[2 * kVector + 4] * values[2 * kVector + 5];
      terms = terms + (added - subtracted);
      squares = squares + hn::MulAdd(added, added, subtracted * subtracted);
    }
    return {scales, terms, HasOutlierPair(squares, columns.depth) || HasLargeTerm(terms, columns.depth)};
  }
};
