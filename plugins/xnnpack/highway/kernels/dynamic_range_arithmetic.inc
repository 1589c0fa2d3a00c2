// How the dynamic-range kernels multiply, for each type of weights, with and without VNNI. Highway lacks these
// instructions. As inline assembly they need no separate compilation target, and the compiler cannot reassociate their
// sums, which would spill registers.

// A packed word of weights is split into parts. A part has as many values as a 32-bit word of activations, and holds
// every kPartCount-th value of the packed word.
template <int kBits, class ActivationType, int64_t kDepth>
struct SplitWordArithmetic {
  using Activation = ActivationType;

  static constexpr bool kIsInt4 = kBits == 4;
  static constexpr int64_t kBlockDepth = kDepth;  // Of the activations that share a scale.
  static constexpr int kPartCount = 8 * sizeof(Activation) / kBits;
  static constexpr int kStepsPerSlice = kSliceDepth * kBits / 32;
  static constexpr int64_t kTileRows = 6;
  static constexpr float kMaxActivation = 127;
  static constexpr bool kPairsProducts = false;  // See Int8Arithmetic.

  static HWY_INLINE Ints ExtractPart(Ints words, int part) {
    if constexpr (kPartCount == 1) return words;
    constexpr hn::ScalableTag<uint16_t> kHalves;
    const Ints mask = hn::Set(kInts, kIsInt4 ? 0x0f0f0f0f : 0x00ff00ff);
    if (part == 0) return hn::And(words, mask);
    const Ints shifted = hn::BitCast(kInts, hn::ShiftRight<kBits>(hn::BitCast(kHalves, words)));
    return kIsInt4 ? hn::And(shifted, mask) : shifted;
  }
  // The initial sum of a block, which cancels the offset of the unsigned weights.
  static HWY_INLINE uint32_t GetInitialSum(uint32_t activation_sum) { return -activation_sum << (kBits - 1); }
  static HWY_INLINE Ints FinishSums(Ints sums) { return sums; }
};

// The instruction takes 16-bit operands, so the activations have 16 bits at no cost.
//
// Whole tiles pair their products, by Winograd's identity w0 a0 + w1 a1 = (w0 + a1) (w1 + a0) - w0 w1 - a0 a1. It trades
// half the multiplications for additions, which can issue on more execution ports. The last two terms are summed once for each
// column and each row. Sums wrap modulo 2^32, so the result is exact.
struct Int8Arithmetic : SplitWordArithmetic<8, int16_t, kChunkDepth> {
  static constexpr int64_t kTileRows = 4;
  static constexpr float kMaxActivation = INT16_MAX - UINT8_MAX;
  static constexpr bool kPairsProducts = true;

  static HWY_INLINE void AccumulatePair(const Ints (&weights)[2], const Ints (&activations)[2], Ints& sums) {
    Ints first, second;
    asm("vpaddw %6, %3, %1; vpaddw %5, %4, %2; vpmaddwd %2, %1, %1; vpaddd %1, %0, %0"
        : "+v"(sums.raw), "=&v"(first.raw), "=&v"(second.raw)
        : "v"(weights[0].raw), "v"(weights[1].raw), "v"(activations[0].raw), "v"(activations[1].raw));
  }
  static HWY_INLINE void Accumulate(Ints weights, Ints activations, Ints& sums) {
    Ints products;
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sums.raw), "=&v"(products.raw) : "v"(weights.raw), "v"(activations.raw));
  }
};

// Sums a block in pairs of 16-bit lanes. Each adds 16 products of at most 15 * 127. The first also has the whole
// initial sum, which leaves it within 32 * 8 * 127.
struct Int4Arithmetic : SplitWordArithmetic<4, int8_t, kSliceDepth> {
  static HWY_INLINE void Accumulate(Ints weights, Ints activations, Ints& sums) {
    Ints products;
    asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+v"(sums.raw), "=&v"(products.raw) : "v"(weights.raw), "v"(activations.raw));
  }
  static HWY_INLINE uint32_t GetInitialSum(uint32_t activation_sum) { return SplitWordArithmetic::GetInitialSum(activation_sum) & 0xffff; }
  static HWY_INLINE Ints FinishSums(Ints sums) {
    asm("vpmaddwd %1, %0, %0" : "+v"(sums.raw) : "vm"(hn::Set(kInts, 0x00010001).raw));
    return sums;
  }
};

template <int kBits, int64_t kDepth>
struct VnniArithmetic : SplitWordArithmetic<kBits, int8_t, kDepth> {
  static HWY_INLINE void Accumulate(Ints weights, Ints activations, Ints& sums) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(weights.raw), "v"(activations.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(weights.raw), "x"(activations.raw));
#endif
  }
};

using Int8VnniArithmetic = VnniArithmetic<8, 128>;
using Int4VnniArithmetic = VnniArithmetic<4, kSliceDepth>;

struct BlockQuantization {
  float scale;  // Relative to the row's magnitude, which may be so large that its product with a sum overflows.
  uint32_t initial_sum;
};

// Quantized rows are stored in the order in which they are read: by chunk, then by tile of rows. A tile's chunk has
// BlockQuantization as [block, row], and then the activations as [slice, row, value].
template <class Arithmetic>
struct ChunkLayout {
  // Each is for one row.
  static constexpr int64_t kHeaderBytes = kChunkDepth / Arithmetic::kBlockDepth * sizeof(BlockQuantization);
  static constexpr int64_t kSliceBytes = kSliceDepth * sizeof(typename Arithmetic::Activation);
  static constexpr int64_t kRowBytes = kHeaderBytes + kChunkDepth / kSliceDepth * kSliceBytes;

  static HWY_INLINE std::byte* GetTile(const QuantizedRows& rows, int64_t chunk, int64_t first_row) {
    return rows.chunks + (chunk * rows.count + first_row) * kRowBytes;
  }
};
