// Converts activations between floats, 8-bit values, and the packed formats of GEMM's left operand.

template <class In>
void Widen(const In* from, int32_t zero_point, int64_t count, int16_t* to) {
  constexpr hn::ScalableTag<int16_t> kWords;
  const hn::Rebind<In, hn::ScalableTag<int16_t>> bytes;
  const auto zero = hn::Set(kWords, static_cast<int16_t>(zero_point));
  for (int64_t i = 0; i < count; i += 2 * kLanes) {
    hn::StoreU(hn::PromoteTo(kWords, hn::LoadU(bytes, from + i)) - zero, kWords, to + i);
  }
}

void MakeUnsigned(const uint8_t* from, int64_t count, uint8_t* to) {
  for (int64_t i = 0; i < count; i += 4 * kLanes) {
    hn::StoreU(hn::Xor(hn::LoadU(kBytes, from + i), hn::Set(kBytes, 0x80)), kBytes, to + i);
  }
}

void RoundToBfloat([[maybe_unused]] const float* from, [[maybe_unused]] int64_t count, [[maybe_unused]] uint8_t* to) {
#if HWY_TARGET == HWY_AVX3
  for (int64_t i = 0; i < count; i += kLanes) {
    // Weights that are being packed have no padding to read into.
    const Floats values =
        count - i >= kLanes ? Load(from + i) : hn::MaskedLoad(hn::FirstN(kFloats, count - i), kFloats, from + i);
    __m256i rounded;
    asm("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(values.raw));
    std::memcpy(to + 2 * i, &rounded, sizeof rounded);
  }
#endif
}

void Encode(const void* from, Element element, int32_t zero_point, int64_t count, PackedFormat packed_format, void* to) {
  if (packed_format == PackedFormat::kBf16x2) return RoundToBfloat(static_cast<const float*>(from), count, static_cast<uint8_t*>(to));
  if (packed_format == PackedFormat::kU8S8x4) return MakeUnsigned(static_cast<const uint8_t*>(from), count, static_cast<uint8_t*>(to));
  if (element == Element::kInt8) return Widen(static_cast<const int8_t*>(from), zero_point, count, static_cast<int16_t*>(to));
  Widen(static_cast<const uint8_t*>(from), zero_point, count, static_cast<int16_t*>(to));
}

template <class In>
void ConvertBytesToFloat(const ElementFormat& format, const In* from, int64_t count, float* to) {
  const Floats zero_point = Splat(format.zero_point), scale = Splat(format.scale);
  for (int64_t i = 0; i < count; i += kLanes) Store(LoadAsFloat(from + i, zero_point) * scale, count - i, to + i);
}

void ConvertToFloat(const ElementFormat& format, const void* from, int64_t count, float* to) {
  if (format.element == Element::kInt8) return ConvertBytesToFloat(format, static_cast<const int8_t*>(from), count, to);
  ConvertBytesToFloat(format, static_cast<const uint8_t*>(from), count, to);
}

void ConvertFromFloat(const ElementFormat& format, const float* from, int64_t count, void* to) {
  const Floats inverse_scale = Splat(1 / format.scale), zero_point = Splat(format.zero_point);
  const Floats min = Splat(format.min), max = Splat(format.max);
  int64_t i = 0;
#if HWY_TARGET == HWY_AVX2
  const __m256i word_zero_point = _mm256_set1_epi16(static_cast<int16_t>(format.zero_point)), word_min = _mm256_set1_epi16(static_cast<int16_t>(format.min));
  const auto round = [&](const float* values) TENON_INLINE_LAMBDA {
    const Floats steps = Load(values) * inverse_scale;
    return _mm256_cvtps_epi32(hn::IfThenZeroElse(hn::IsNaN(steps), hn::Min(steps, max - zero_point)).raw);
  };
  // Two vectors share the instructions that narrow them to bytes.
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const __m256i words = _mm256_adds_epi16(_mm256_packs_epi32(round(from + i), round(from + i + kLanes)), word_zero_point);
    const __m256i bytes = _mm256_shuffle_epi8(_mm256_max_epi16(words, word_min), _mm256_set1_epi64x(0x0e0c0a0806040200));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(static_cast<uint8_t*>(to) + i), _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
  }
#endif
  for (; i < count; i += kLanes) {
    const Floats steps = hn::Round(Load(from + i) * inverse_scale);
    Store(Clamp(hn::IfThenZeroElse(hn::IsNaN(steps), steps) + zero_point, min, max), count - i, static_cast<uint8_t*>(to) + i);
  }
}
