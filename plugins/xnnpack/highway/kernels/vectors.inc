// What all kernels share: the vector types, and how values are loaded and stored.
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kInts;
constexpr hn::ScalableTag<uint8_t> kBytes;
using Floats = hn::Vec<decltype(kFloats)>;
using Ints = hn::Vec<decltype(kInts)>;

constexpr int64_t kLanes = hn::MaxLanes(kFloats);
// AVX2 has 16 registers, and the others 32.
constexpr int kPanelVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;
constexpr PackedFormat kInt8Format = HWY_TARGET == HWY_AVX3 ? PackedFormat::kU8S8x4 : PackedFormat::kS16S8x2;

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#if HWY_COMPILER_CLANG
#define TENON_UNROLLED _Pragma("clang loop unroll(full)")
#else
#define TENON_UNROLLED _Pragma("GCC unroll 32")
#endif

#define TENON_INLINE_LAMBDA __attribute__((always_inline))

HWY_INLINE Floats Splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Floats Load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE Floats LoadOrZero(const float* from, int64_t index) { return from ? Load(from + index) : Splat(0); }
HWY_INLINE float SumLanes(Floats values) { return hn::GetLane(hn::SumOfLanes(kFloats, values)); }
HWY_INLINE float GetMaxLane(Floats values) { return hn::GetLane(hn::MaxOfLanes(kFloats, values)); }

// These keep NaN: x86 gives the second operand if either is one.
HWY_INLINE Floats MaxKeepingNan(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(a), a, hn::Max(a, b)); }
HWY_INLINE Floats MinKeepingNan(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(a), a, hn::Min(a, b)); }
HWY_INLINE Floats Clamp(Floats values, Floats min, Floats max) { return hn::Min(max, hn::Max(min, values)); }

// Replaces the lanes from `count` on.
HWY_INLINE Floats KeepFirstLanes(Floats values, int64_t count, Floats rest) {
  return count >= kLanes ? values : hn::IfThenElse(hn::FirstN(kFloats, count), values, rest);
}

template <class In>
HWY_INLINE Floats LoadAsFloat(const In* from, Floats zero_point) {
  if constexpr (std::is_same_v<In, float>) {
    return Load(from);
  } else {
    const hn::Rebind<In, hn::ScalableTag<int32_t>> bytes;
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(bytes, from))) - zero_point;
  }
}

// Stores `count` lanes, which are fewer than all. BlendedStore is slow on AMD's AVX2, and on NEON it rewrites the other
// lanes, which another thread may own.
template <class Vector>
HWY_INLINE void StoreByHalves(Vector values, int64_t count, float* to) {
  constexpr hn::Half<hn::DFromV<Vector>> kHalf;
  constexpr int64_t kHalfLanes = hn::MaxLanes(kHalf);
  auto rest = hn::LowerHalf(kHalf, values);
  if ((count & kHalfLanes) != 0) {
    hn::StoreU(rest, kHalf, to);
    rest = hn::UpperHalf(kHalf, values);
    to += kHalfLanes;
  }
  if constexpr (kHalfLanes > 1) StoreByHalves(rest, count, to);
}

// Each stores the first `count` lanes, or all.
HWY_INLINE void Store(Floats values, int64_t count, float* to) {
  if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(values, kFloats, to);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(values, hn::FirstN(kFloats, count), kFloats, to);
#else
  StoreByHalves(values, count, to);
#endif
}

// The values are within the range of int8 or of uint8, whose low bytes are stored alike.
HWY_INLINE void Store(Floats values, int64_t count, uint8_t* to) {
  // The sum's ULP is 1, so the addition rounds to an integer, whose low byte is the sum's.
  const auto words = hn::BitCast(hn::ScalableTag<uint32_t>(), values + Splat(0x1.8p23f));
#if HWY_TARGET == HWY_AVX3
  if (HWY_LIKELY(count >= kLanes)) return _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8(words.raw));
  _mm_mask_storeu_epi8(to, hn::FirstN(kFloats, count).raw, _mm512_cvtepi32_epi8(words.raw));
#else
  const hn::Rebind<uint8_t, hn::ScalableTag<uint32_t>> bytes;
  const auto rounded = hn::TruncateTo(bytes, words);
  if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(rounded, bytes, to);
  uint8_t lanes[kLanes];
  hn::StoreU(rounded, bytes, lanes);
  for (int64_t lane = 0; lane < count; ++lane) {
    to[lane] = lanes[lane];
    asm("" : "+r"(lane));  // Keeps the loop from becoming a call to memcpy, around which all sums would be spilled.
  }
#endif
}

// Applies an Epilogue to sums that include their bias. `Out` is float, or uint8_t for either 8-bit type.
template <class Out>
class Writer {
 public:
  HWY_INLINE explicit Writer(const Epilogue& epilogue)
      : data_(static_cast<Out*>(epilogue.data)), addend_(epilogue.addend), addition_(epilogue.addition), min_(Splat(epilogue.min)), max_(Splat(epilogue.max)) {}

  HWY_INLINE void operator()(Floats sums, int64_t index, int64_t count) const {
    Put(has_addend() ? AddResidual(sums, index) : sums, index, count);
  }

  // The two phases separately, for a caller that writes many vectors.
  HWY_INLINE bool has_addend() const { return addend_ != nullptr; }
  HWY_INLINE void Put(Floats values, int64_t index, int64_t count) const { Store(Clamp(values, min_, max_), count, data_ + index); }
  HWY_INLINE Floats AddResidual(Floats sums, int64_t index) const {
    if constexpr (std::is_same_v<Out, float>) {
      return sums + Load(static_cast<const float*>(addend_) + index);
    } else {
      const auto [min, max, sum_scale, scaling] = *addition_;
      const Floats addend = LoadAsFloat(static_cast<const int8_t*>(addend_) + index, Splat(0));
      return hn::MulAdd(hn::Round(Clamp(sums, Splat(min), Splat(max))), Splat(sum_scale), hn::MulAdd(addend, Splat(scaling.scale), Splat(scaling.offset)));
    }
  }

 private:
  Out* data_;
  const void* addend_;
  const QuantizedAddition* addition_;
  Floats min_, max_;
};

template <class In>
using WriterFor = Writer<std::conditional_t<std::is_same_v<In, float>, float, uint8_t>>;
