// Products of int16, two to a lane. The product of a row's norm and a column's is below 2^31, so by the Cauchy-Schwarz
// inequality every sum fits int32. Word i of each vector of a row holds values i and i + kLanes of the two vectors of
// floats that it encodes, which needs no shuffle across lanes.
//
// AVX2 has no fused multiply-add of integers, and more units that add than that multiply, so it uses Winograd's inner
// product. That is exact here, since a row's value plus a column's fits int16 and the sums wrap around.

constexpr hn::ScalableTag<int16_t> kHalves;
constexpr bool kUsesInt16InnerProduct = HWY_TARGET == HWY_AVX2;
// The bounds leave a margin for rounding, which adds up to sqrt(kMaxDepth) to a norm.
constexpr float kMaxRowNorm = kUsesInt16InnerProduct ? 22000 : 32600;
constexpr float kMaxColumnValue = kUsesInt16InnerProduct ? 10700 : 32600, kMaxColumnNorm = 2.13e9f / kMaxRowNorm;
constexpr float kInt16Infinity = 32767;  // No finite value has this magnitude.

// Rounds each product to an integer.
HWY_INLINE Ints PackInt16Pairs(Floats low, Floats high, Floats factors) {
  // The sum's ULP is 1, so the addition rounds to an integer, whose low bits are the sum's.
  const Ints low_bits = hn::BitCast(kInts, hn::MulAdd(low, factors, Splat(0x1.8p23f)));
  const Ints high_bits = hn::BitCast(kInts, hn::MulAdd(high, factors, Splat(0x1.8p23f)));
  return hn::BitCast(kInts, hn::OddEven(hn::BitCast(kHalves, hn::ShiftLeft<16>(high_bits)), hn::BitCast(kHalves, low_bits)));
}

HWY_INLINE void StoreWords(Ints words, float* to) { Store(hn::BitCast(kFloats, words), kLanes, to); }

// Adds the two products in each lane to `sums`. As assembly, so that VNNI needs no compilation target of its own, and so
// that the compiler neither reassociates the additions nor spills their operands.
template <class Vector>
HWY_INLINE void AccumulateInt16Products(Vector a, Vector b, Ints& sums) {
#if HWY_TARGET == HWY_AVX3
  asm volatile("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
#else
  asm volatile("vpaddd %1, %0, %0" : "+v"(sums.raw) : "v"(_mm256_madd_epi16(a.raw, b.raw)));
#endif
}

// Float sums of the same operands, for tiles that hold infinities.
struct DecodedInt16Arithmetic {
  using Sums = Floats;
  static constexpr int kTileRows = HWY_TARGET == HWY_AVX2 ? 4 : 8;
  static constexpr int64_t kValueBytes = 2, kBlockWords = NormalizedGemm::kMaxDepth;

  static HWY_INLINE Floats Decode(Floats words, bool is_high) {
    const Ints bits = hn::BitCast(kInts, words);
    const Floats values = hn::ConvertTo(kFloats, hn::ShiftRight<16>(is_high ? bits : hn::ShiftLeft<16>(bits)));
    return hn::IfThenElse(hn::Abs(values) == Splat(kInt16Infinity), values * Splat(INFINITY), values);
  }
  template <int kPair>
  static HWY_NOINLINE void AccumulatePair(const float* left, const Floats (&right)[2][2], Sums (&sums)[2]) {
    for (int i = 0; i < 4; ++i) {
      for (const bool is_high : {false, true}) {
        sums[i % 2] = hn::MulAdd(Decode(Splat(left[i / 2]), is_high), Decode(right[i / 2][i % 2], is_high), sums[i % 2]);
      }
    }
  }
  static HWY_INLINE Floats ConvertSums(Sums sums, Floats /*row_term*/, Floats /*column_terms*/) { return sums; }
};

struct Int16Arithmetic : DecodedInt16Arithmetic {
  using Sums = Ints;
  using Fallback = DecodedInt16Arithmetic;

  template <int kPair>
  static HWY_INLINE void AccumulatePair(const float* left, const Floats (&right)[2][2], Sums (&sums)[2]) {
    const auto a0 = hn::BitCast(kHalves, Splat(left[0])), a1 = hn::BitCast(kHalves, Splat(left[1]));
    TENON_UNROLLED
    for (int vector = 0; vector < 2; ++vector) {
      const auto b0 = hn::BitCast(kHalves, right[0][vector]), b1 = hn::BitCast(kHalves, right[1][vector]);
      if constexpr (kUsesInt16InnerProduct) {
        AccumulateInt16Products(a0 + b1, a1 + b0, sums[vector]);
      } else {
        AccumulateInt16Products(a0, b0, sums[vector]);
        AccumulateInt16Products(a1, b1, sums[vector]);
      }
    }
  }

  static HWY_INLINE Floats ConvertSums(Sums sums, Floats row_term, Floats column_terms) {
    return hn::ConvertTo(kFloats, kUsesInt16InnerProduct ? sums - hn::BitCast(kInts, row_term) - hn::BitCast(kInts, column_terms) : sums);
  }

  // Encodes the rows that hold an infinity again. Every result of such a row is non-finite, so its finite values are
  // irrelevant.
  template <int kRows>
  static HWY_NOINLINE void EncodeInfinities(ScaledRows<kRows> tile, int64_t word_count, TileHeader& header, float* words) {
    for (int row = 0; row < kRows; ++row) {
      if (header.scales[row] != INFINITY) continue;
      header.scales[row] = 1;
      const auto get_code = [&](int64_t index) TENON_INLINE_LAMBDA {
        return hn::IfThenElseZero(hn::IsInf(tile.Get(row, index)), hn::CopySign(Splat(kInt16Infinity), tile.Get(row, index)));
      };
      for (int64_t i = 0; i < word_count; i += kLanes) {
        StoreWords(PackInt16Pairs(get_code(2 * i), get_code(2 * i + kLanes), Splat(1)), words + i * kTileRows + row * kLanes);
      }
    }
  }

  // A NaN reaches all of its row's results through the scale.
  template <int kRows>
  static HWY_INLINE void EncodeTile(const ScaledRows<kRows>& tile, int64_t word_count, TileHeader& header, float* words) {
    const Floats scales = MaxKeepingNan(ComputeNorms(tile, 1 / kMaxRowNorm), Splat(0x1p-126f));
    float factors[kLanes];
    Store(Splat(1) / scales, kLanes, factors);
    Ints terms[kRows] = {};
    for (int64_t i = 0; i < word_count; i += kLanes) {
      TENON_UNROLLED
      for (int row = 0; row < kRows; ++row) {
        const Ints pairs = PackInt16Pairs(tile.Get(row, 2 * i), tile.Get(row, 2 * i + kLanes), Splat(factors[row]));
        StoreWords(pairs, words + i * kTileRows + row * kLanes);
        const auto odd_pairs = hn::ShiftRight<32>(hn::BitCast(hn::ScalableTag<uint64_t>(), pairs));
        if constexpr (kUsesInt16InnerProduct) AccumulateInt16Products(pairs, hn::BitCast(kInts, odd_pairs), terms[row]);
      }
    }
    Store(scales, kLanes, header.scales);
    for (float* const to : header.terms) StoreWords(SumEachVector(terms), to);
    header.needs_fallback = !hn::AllFalse(kFloats, hn::And(hn::FirstN(kFloats, kRows), hn::IsInf(scales)));
    if (HWY_UNLIKELY(header.needs_fallback)) EncodeInfinities(tile, word_count, header, words);
  }

  template <int kVector>
  static HWY_INLINE ColumnEncoding EncodeColumns(const ScaledColumns& columns, Floats norms, Floats magnitudes, int64_t word_count, float* words) {
    const Floats scales = hn::Max(norms * Splat(1 / kMaxColumnNorm), magnitudes * Splat(1 / kMaxColumnValue)), factors = Splat(1) / scales;
    // Only 0 is rounded to 0, so that the product with an infinity is NaN only where it should be.
    const auto get_values = [&](int64_t row) TENON_INLINE_LAMBDA {
      const Floats values = columns.Get(row);
      return hn::IfThenZeroElse(values == Splat(0), hn::CopySignToAbs(hn::Max(hn::Abs(values), scales), values));
    };
    Ints terms = hn::Zero(kInts);
    for (int64_t word = 0; word < word_count; word += 2) {
      const int64_t row = word + word / kLanes * kLanes;
      const Ints even = PackInt16Pairs(get_values(row), get_values(row + kLanes), factors);
      const Ints odd = PackInt16Pairs(get_values(row + 1), get_values(row + 1 + kLanes), factors);
      StoreWords(even, words + word * kPairWidth);
      StoreWords(odd, words + (word + 1) * kPairWidth);
      if constexpr (kUsesInt16InnerProduct) AccumulateInt16Products(even, odd, terms);
    }
    return {scales, hn::BitCast(kFloats, terms)};
  }
};
