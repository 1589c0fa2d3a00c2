// The GEMM microkernels. Each computes a tile of a few rows by one panel, with the accumulators in registers.

// A run of equal tiles down one panel.
struct TileRun {
  int64_t row, tiles, column;
  // The next panel is fetched, a few bytes at each step, while this one is used.
  const std::byte* prefetch_address;
  int64_t prefetch_stride;
};

template <class Arithmetic, int kRows, int kVectors>
struct Tile {
  using PackedWord = typename Arithmetic::PackedWord;
  typename Arithmetic::Sums sums[kRows][kVectors];

  HWY_INLINE void InitializeSums(const GemmArguments& gemm, const float* bias, int64_t column) {
    TENON_UNROLLED
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] = Arithmetic::InitializeSums(gemm, bias, column + i % kVectors * kLanes);
    }
  }

  HWY_INLINE void AccumulateStep(const std::byte* left, int64_t left_stride, const PackedWord* right) {
    decltype(Arithmetic::LoadRight(right)) weights[kVectors];
    TENON_UNROLLED
    for (int vector = 0; vector < kVectors; ++vector) weights[vector] = Arithmetic::LoadRight(right + vector * kLanes);
    TENON_UNROLLED
    for (int row = 0; row < kRows; ++row) {
      const auto value = Arithmetic::LoadLeft(left + row * left_stride);
      TENON_UNROLLED
      for (int vector = 0; vector < kVectors; ++vector) {
        sums[row][vector] = Arithmetic::Add(value, weights[vector], sums[row][vector]);
      }
    }
  }

  HWY_INLINE void Merge(const Tile& other) {
    TENON_UNROLLED
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] = sums[i / kVectors][i % kVectors] + other.sums[i / kVectors][i % kVectors];
    }
  }

  HWY_INLINE void FlushInto(Tile& totals) {
    TENON_UNROLLED
    for (int i = 0; i < kRows * kVectors; ++i) FlushPartialSum(sums[i / kVectors][i % kVectors], totals.sums[i / kVectors][i % kVectors]);
  }

  // All is loaded before anything is stored, since a store of bytes could alias it.
  template <class Out>
  HWY_INLINE void Write(const GemmArguments& gemm, const Writer<Out>& write, const float* bias, int64_t row, int64_t column, int64_t stride) const {
    const auto get_row = [=](int i) { return row + i / kVectors; };
    const auto get_column = [=](int i) { return column + i % kVectors * kLanes; };
    Floats results[kRows * kVectors];
    TENON_UNROLLED
    for (int i = 0; i < kRows * kVectors; ++i) results[i] = Arithmetic::ConvertSums(sums[i / kVectors][i % kVectors], gemm, bias, get_column(i));
    if (write.has_addend()) {
      TENON_UNROLLED
      for (int i = 0; i < kRows * kVectors; ++i) results[i] = write.AddResidual(results[i], get_row(i) * stride + get_column(i));
    }
    TENON_UNROLLED
    for (int i = 0; i < kRows * kVectors; ++i) {
      write.Put(results[i], get_row(i) * stride + get_column(i), i % kVectors + 1 < kVectors ? kLanes : gemm.columns - get_column(i));
    }
  }
};

// For float GEMMs of more than kMaxSequentialTerms steps, which are summed in blocks.
struct BlockedFloatArithmetic : FloatArithmetic {};

template <class Arithmetic, class Out, int kRows, int kVectors>
void MultiplyTiles(const GemmArguments& arguments, const Epilogue& epilogue, TileRun& run) {
  using PackedWord = typename Arithmetic::PackedWord;
  // Local copies, which output stores cannot alias.
  const GemmArguments gemm = arguments;
  const int64_t column = run.column, output_stride = epilogue.stride, prefetch_stride = run.prefetch_stride;
  const float* const bias = epilogue.bias;
  const PackedWord* const panel = static_cast<const PackedWord*>(gemm.right) + column * (gemm.right_stride ? 1 : gemm.steps);
  const int64_t right_stride = gemm.right_stride ? gemm.right_stride : kVectors * kLanes;
  const int64_t segment_steps = gemm.segment_offsets.size() == 1 ? gemm.steps : gemm.steps / std::ssize(gemm.segment_offsets);
  const std::byte* prefetch_address = run.prefetch_address;

  for (int64_t row = run.row, end = row + run.tiles * kRows; row < end; row += kRows) {
    // A small tile is bound by FMA latency, so alternate steps use a second set of accumulators.
    constexpr bool kAlternates = kRows * kVectors <= 6;
    constexpr bool kIsBlocked = std::is_same_v<Arithmetic, BlockedFloatArithmetic>;
    Tile<Arithmetic, kRows, kVectors> tile, odd = {}, totals = {};
    tile.InitializeSums(gemm, bias, column);
    const PackedWord* right = panel;
    int64_t steps_until_flush = kMaxSequentialTerms;
    for (const int64_t offset : gemm.segment_offsets) {
      const std::byte* left = static_cast<const std::byte*>(gemm.left) + row * gemm.left_stride + offset;
      int64_t remaining_steps = segment_steps;
      do {
        int64_t steps = kIsBlocked ? std::min(remaining_steps, steps_until_flush) : remaining_steps;
        remaining_steps -= steps;
        steps_until_flush -= steps;
        for (; kAlternates && steps >= 2; steps -= 2, left += 8, right += 2 * right_stride) {
          tile.AccumulateStep(left, gemm.left_stride, right);
          odd.AccumulateStep(left + 4, gemm.left_stride, right + right_stride);
        }
        for (; steps > 0; --steps, left += 4, right += right_stride, prefetch_address += prefetch_stride) {
          __builtin_prefetch(prefetch_address, 0, 2);
          tile.AccumulateStep(left, gemm.left_stride, right);
        }
        if constexpr (kIsBlocked) {
          if (steps_until_flush > 0) continue;
          steps_until_flush = kMaxSequentialTerms;
          if constexpr (kAlternates) odd.FlushInto(totals);
          tile.FlushInto(totals);
        }
      } while (remaining_steps > 0);
    }
    if constexpr (kAlternates) tile.Merge(odd);
    if constexpr (kIsBlocked) tile.Merge(totals);

    tile.Write(gemm, Writer<Out>(epilogue), bias, row, column, output_stride);
  }
  run.row += run.tiles * kRows;
  run.prefetch_address = prefetch_address;
}

using TileKernel = void (*)(const GemmArguments&, const Epilogue&, TileRun&);

// A panel of one vector needs more rows to amortize each load.
constexpr int GetMaxTileRows(int64_t vectors) { return (vectors == 1 ? 2 : 1) * Kernels::kTileRows; }

// By height, from 1.
template <class Arithmetic, class Out, int kVectors>
constexpr auto kTileKernels = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array<TileKernel, sizeof...(kIndex)>{MultiplyTiles<Arithmetic, Out, kIndex + 1, kVectors>...};
}(std::make_integer_sequence<int, GetMaxTileRows(kVectors)>());

template <class Arithmetic, class Out>
void ComputeGemmWith(const GemmArguments& gemm, const Epilogue& epilogue) {
  static constexpr auto kByWidth = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{kTileKernels<Arithmetic, Out, kIndex + 1>.data()...};
  }(std::make_integer_sequence<int, kPanelVectors>());
  constexpr int64_t kWordBytes = sizeof(typename Arithmetic::PackedWord);
  // Tiles have two consecutive heights, since a very short tile is slow. A single tile avoids the divisions.
  const int64_t tiles = gemm.columns <= kLanes ? (gemm.rows - 1) / GetMaxTileRows(1) + 1 : (gemm.rows - 1) / GetMaxTileRows(2) + 1;
  const int64_t height = tiles == 1 ? gemm.rows : gemm.rows / tiles, tall_tile_count = gemm.rows - height * tiles;
  const int64_t prefetch_stride = 64 * tiles <= kPanelWidth * kWordBytes ? 64 : (kPanelWidth * kWordBytes - 1) / tiles + 1;
  for (int64_t column = 0; column < gemm.columns; column += kPanelWidth) {
    const int64_t vectors = (std::min(kPanelWidth, gemm.columns - column) + kLanes - 1) / kLanes;
    const TileKernel* by_height = kByWidth[vectors - 1];
    const auto* next = static_cast<const std::byte*>(gemm.right) + (column + vectors * kLanes) * gemm.steps * kWordBytes;
    TileRun run = {.row = 0, .tiles = tall_tile_count, .column = column, .prefetch_address = next, .prefetch_stride = prefetch_stride};
    if (gemm.right_stride) run = {0, tall_tile_count, column, static_cast<const std::byte*>(gemm.right), 0};
    if (tall_tile_count > 0) by_height[height](gemm, epilogue, run);
    run.tiles = tiles - tall_tile_count;
    by_height[height - 1](gemm, epilogue, run);
  }
}

void MultiplyByDots(const GemmArguments& gemm, const Epilogue& epilogue) {
  const Writer<float> write(epilogue);
  for (int64_t row = 0; row < gemm.rows; ++row) {
    const auto* left = reinterpret_cast<const float*>(static_cast<const std::byte*>(gemm.left) + row * gemm.left_stride);
    Floats sums = Splat(0);
    for (int64_t column = gemm.columns - 1; column >= 0; --column) {
      const float sum = Dot(left, static_cast<const float*>(gemm.right) + column * gemm.steps, gemm.steps);
      sums = KeepFirstLanes(Splat(sum), column + 1, sums);
    }
    write(sums + LoadOrZero(epilogue.bias, 0), row * epilogue.stride, gemm.columns);
  }
}

void ComputeGemm(const GemmArguments& gemm, const Epilogue& epilogue) {
  if (!gemm.is_in_panels) return MultiplyByDots(gemm, epilogue);
  if (gemm.packed_format == PackedFormat::kF32 && gemm.steps > kMaxSequentialTerms) return ComputeGemmWith<BlockedFloatArithmetic, float>(gemm, epilogue);
  if (gemm.packed_format == PackedFormat::kF32) return ComputeGemmWith<FloatArithmetic, float>(gemm, epilogue);
#if HWY_TARGET == HWY_AVX3
  if (gemm.packed_format == PackedFormat::kBf16x2) return ComputeGemmWith<BfloatArithmetic, float>(gemm, epilogue);
#endif
#if HWY_ARCH_X86
  if (gemm.packed_format == PackedFormat::kS16x2) return ComputeGemmWith<WordArithmetic, uint8_t>(gemm, epilogue);
  ComputeGemmWith<ByteArithmetic, uint8_t>(gemm, epilogue);
#endif
}
