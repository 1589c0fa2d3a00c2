// The product of a wide attention tile. The tile's query rows are the lanes of a panel, and keys or values are the
// operand that is broadcast, so they are read in place at any strides. GEMM's kernels would need them packed.

constexpr int kWideVectors = 2;
constexpr int64_t kWideRows = kWideVectors * kLanes;
static_assert(kWideRows <= QueryTile::kMaxRows);

// result = left . panel + decays * result. `panel` and `result` have kWideRows columns.
template <class Word>
struct PanelProduct {
  const Word* left;
  int64_t row_count, row_stride;
  int64_t step_count, step_stride;
  const Word* panel;
  float* result;
  const float* decays = nullptr;  // For each column. If null, `result` is not read.
  // For integers.
  const float *row_scales = nullptr, *column_scales = nullptr;
};

HWY_INLINE Floats MultiplyAccumulate(Floats left, Floats right, Floats sums) { return hn::MulAdd(left, right, sums); }

#if HWY_ARCH_X86
// Of pairs of int16. As assembly, VNNI needs no separate compilation target, and AVX2 needs one temporary register.
HWY_INLINE Ints MultiplyAccumulate(Ints left, Ints right, Ints sums) {
  auto raw = sums.raw;
#if HWY_TARGET == HWY_AVX3
  asm("vpdpwssd %2, %1, %0" : "+v"(raw) : "v"(left.raw), "v"(right.raw));
#else
  __m256i products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(raw), "=&x"(products) : "x"(left.raw), "x"(right.raw));
#endif
  return Ints{raw};
}
#endif

template <int kRows, class Word>
HWY_INLINE void MultiplyPanelRows(const PanelProduct<Word>& product, int64_t first_row) {
  constexpr hn::ScalableTag<Word> kWords;
  using Words = hn::Vec<hn::ScalableTag<Word>>;
  Words sums[kRows][kWideVectors];
  TENON_UNROLLED
  for (int i = 0; i < kRows * kWideVectors; ++i) sums[i / kWideVectors][i % kWideVectors] = hn::Zero(kWords);
  const Word *left = product.left + first_row * product.row_stride, *panel = product.panel;
  const Word* const panel_end = panel + product.step_count * kWideRows;
  do {
    Words columns[kWideVectors];
    TENON_UNROLLED
    for (int vector = 0; vector < kWideVectors; ++vector) columns[vector] = hn::LoadU(kWords, panel + vector * kLanes);
    TENON_UNROLLED
    for (int row = 0; row < kRows; ++row) {
      const Words value = hn::Set(kWords, left[row * product.row_stride]);
      TENON_UNROLLED
      for (int vector = 0; vector < kWideVectors; ++vector) sums[row][vector] = MultiplyAccumulate(value, columns[vector], sums[row][vector]);
    }
    left += product.step_stride;
    panel += kWideRows;
  } while (panel != panel_end);

  const auto write = [&](auto has_decays) TENON_INLINE_LAMBDA {
    TENON_UNROLLED
    for (int i = 0; i < kRows * kWideVectors; ++i) {
      const int64_t row = i / kWideVectors, vector = i % kWideVectors;
      float* const to = product.result + first_row * kWideRows + i * kLanes;
      Floats values;
      if constexpr (std::is_same_v<Word, float>) {
        values = sums[row][vector];
      } else {
        values = hn::ConvertTo(kFloats, sums[row][vector]) * Splat(product.row_scales[first_row + row]) * Load(product.column_scales + vector * kLanes);
      }
      Store(has_decays ? hn::MulAdd(Load(to), Load(product.decays + vector * kLanes), values) : values, kLanes, to);
    }
  };
  product.decays ? write(std::true_type()) : write(std::false_type());
}

// `step_count` is at least 1.
template <class Word>
HWY_NOINLINE void MultiplyPanel(const PanelProduct<Word>& arguments) {
  constexpr int kTallRows = HWY_TARGET == HWY_AVX2 ? 6 : 8;
  const PanelProduct<Word> product = arguments;  // A local copy, which stores cannot alias.
  int64_t row = 0;
  // Two tiles of 4 rows are faster than one of 6 and two of 1.
  for (; row + kTallRows <= product.row_count && row + kTallRows + 2 != product.row_count; row += kTallRows) MultiplyPanelRows<kTallRows>(product, row);
  for (; row + 4 <= product.row_count; row += 4) MultiplyPanelRows<4>(product, row);
  for (; row < product.row_count; ++row) MultiplyPanelRows<1>(product, row);
}

// The largest of `initial` and of the first lanes of `key_count` rows of a panel.
HWY_INLINE Floats FindLargestScores(const float* scores, int64_t key_count, Floats initial) {
  Floats odd = initial;
  for (int64_t key = 0; key + 1 < key_count; key += 2) {
    initial = hn::Max(initial, Load(scores + key * kWideRows));
    odd = hn::Max(odd, Load(scores + (key + 1) * kWideRows));
  }
  return hn::Max(hn::Max(initial, odd), Load(scores + (key_count - 1) * kWideRows));
}
