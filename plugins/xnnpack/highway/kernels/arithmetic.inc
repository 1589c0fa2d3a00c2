// The multiply-accumulate step of GEMM, for each PackedFormat. Highway has no dot products of bytes or bfloat16; as
// inline assembly, they need no separate compilation target.

HWY_INLINE Ints SplatPackedWord(const std::byte* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return hn::Set(kInts, word);
}

struct FloatArithmetic {
  using PackedWord = float;
  using Sums = Floats;

  static HWY_INLINE Sums InitializeSums(const GemmArguments&, const float* bias, int64_t column) { return LoadOrZero(bias, column); }
  static HWY_INLINE Floats LoadLeft(const std::byte* from) { return Splat(*reinterpret_cast<const float*>(from)); }
  static HWY_INLINE Floats LoadRight(const PackedWord* from) { return Load(from); }
  static HWY_INLINE Sums Add(Floats left, Floats right, Sums sums) { return hn::MulAdd(left, right, sums); }
  static HWY_INLINE Floats ConvertSums(Sums sums, const GemmArguments&, const float*, int64_t) { return sums; }
};

struct IntegerArithmetic {
  using PackedWord = int32_t;
  using Sums = Ints;

  static HWY_INLINE Sums InitializeSums(const GemmArguments&, const float*, int64_t) { return hn::Zero(kInts); }
  static HWY_INLINE Ints LoadLeft(const std::byte* from) { return SplatPackedWord(from); }
  static HWY_INLINE Ints LoadRight(const PackedWord* from) { return hn::LoadU(kInts, from); }
  static HWY_INLINE Floats ConvertSums(Sums sums, const GemmArguments& gemm, const float* bias, int64_t column) {
    return hn::MulAdd(hn::ConvertTo(kFloats, sums), Load(gemm.column_scales + column), Load(bias + column));
  }
};

#if HWY_TARGET == HWY_AVX3

struct BfloatArithmetic : FloatArithmetic {
  static HWY_INLINE Sums Add(Floats left, Floats right, Sums sums) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
    return sums;
  }
};

struct ByteArithmetic : IntegerArithmetic {
  static HWY_INLINE Sums InitializeSums(const GemmArguments& gemm, const float*, int64_t column) {
    return hn::LoadU(kInts, gemm.column_offsets + column);
  }
  static HWY_INLINE Sums Add(Ints unsigned_bytes, Ints signed_bytes, Sums sums) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(unsigned_bytes.raw), "v"(signed_bytes.raw));
    return sums;
  }
};

struct WordArithmetic : IntegerArithmetic {
  static HWY_INLINE Sums Add(Ints left, Ints right, Sums sums) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
    return sums;
  }
};

#elif HWY_TARGET == HWY_AVX2

struct WordArithmetic : IntegerArithmetic {
  static HWY_INLINE Sums Add(Ints left, Ints right, Sums sums) { return sums + Ints{_mm256_madd_epi16(left.raw, right.raw)}; }
};

struct ByteArithmetic : WordArithmetic {
  using PackedWord = std::array<int8_t, 2>;

  static HWY_INLINE Ints LoadRight(const PackedWord* from) {
    return hn::BitCast(kInts, hn::PromoteTo(hn::ScalableTag<int16_t>(), hn::LoadU(hn::Full128<int8_t>(), from->data())));
  }
};

#endif
