// What both kinds of attention tile do to scores: the logit cap, the mask and the exponential.

// Weights are stored times this, so that a weighted sum of finite values is finite.
constexpr float kWeightUnit = 1.0f / AttentionKernels::kMaxKeysPerTile;

// e^x for x <= 0, as `power` * 2^`fraction`, where |fraction| <= 0.5. `power` is 0 below -87.7.
struct SplitExponential {
  HWY_INLINE explicit SplitExponential(Floats x) {
    // Adding `magic` rounds to an integer, and leaves that in the low bits with the exponent's bias.
    const Floats magic = Splat(0x1.8p23f + 127), log2_e = Splat(1.44269504f);
    const Floats bounded = hn::Max(Splat(-88), x), shifted = hn::MulAdd(bounded, log2_e, magic);
    fraction = hn::MulAdd(bounded, log2_e, magic - shifted);
    power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, shifted)));
  }

  // `unit` * 2^`fraction`, from the polynomial's coefficients, highest first.
  template <size_t kCount>
  HWY_INLINE Floats EvaluateFraction(const float (&coefficients)[kCount], float unit) const {
    Floats sum = Splat(coefficients[0] * unit);
    TENON_UNROLLED
    for (size_t i = 1; i < kCount; ++i) sum = hn::MulAdd(sum, fraction, Splat(coefficients[i] * unit));
    return sum;
  }

  Floats power, fraction;
};

// `unit` * e^x for x <= 0, with a relative error of 2e-7.
HWY_INLINE Floats ComputeWeight(Floats x, float unit = 1) {
  constexpr float kMinimax[] = {0.00132647273f, 0.00967151305f, 0.0555073375f, 0.240222421f, 0.693146978f, 1};
  const SplitExponential exponential(x);
  return exponential.EvaluateFraction(kMinimax, unit) * exponential.power;
}

HWY_NOINLINE void ApplyLogitCap(float logit_cap, float* scores, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats score = Load(scores + i);
    const Floats capped = hn::Tanh(kFloats, score * Splat(1 / logit_cap)) * Splat(logit_cap);
    Store(hn::IfThenElse(hn::IsNaN(score), score, capped), kLanes, scores + i);
  }
}

// The mask's values from `key`. A boolean is 0 or not.
template <class Tag>
HWY_INLINE hn::Vec<Tag> LoadMask(Tag tag, const MaskFormat& format, const void* mask, int64_t key) {
  if (format.is_boolean) {
    const auto* flags = static_cast<const uint8_t*>(mask);
    if (!format.varies_by_key) return hn::Set(tag, *flags);
    return hn::ConvertTo(tag, hn::PromoteTo(hn::RebindToSigned<Tag>(), hn::LoadU(hn::Rebind<uint8_t, Tag>(), flags + key)));
  }
  const auto* values = static_cast<const float*>(mask);
  return format.varies_by_key ? hn::LoadU(tag, values + key) : hn::Set(tag, *values);
}

template <class Tag>
HWY_INLINE void ApplyMask(Tag tag, const MaskFormat& format, hn::Vec<Tag> mask, float* scores) {
  const auto score = hn::LoadU(tag, scores);
  hn::StoreU(format.is_boolean ? hn::IfThenElse(mask == hn::Zero(tag), hn::Set(tag, format.masked_score), score) : score + mask, tag, scores);
}

HWY_INLINE uint64_t GetLaneBits(hn::Mask<decltype(kFloats)> lanes) {
  uint8_t bytes[8] = {};
  hn::StoreMaskBits(kFloats, lanes, bytes);
  return bytes[0] | uint64_t{bytes[1]} << 8;
}

float ScanMask(const MaskFormat& mask_format, const void* mask, int64_t key_count, MaskBits* bits) {
  const MaskFormat format = mask_format;  // A local copy, which stores cannot alias.
  Floats largest_hiding = Splat(-INFINITY);
  for (int64_t first = 0; first < key_count; first += MaskBits::kKeyCount) {
    const int64_t count = std::min(MaskBits::kKeyCount, key_count - first);
    uint64_t hidden = 0, unmodified = 0;
    for (int64_t i = 0; i < count; i += kLanes) {
      Floats values = LoadMask(kFloats, format, mask, first + i);
      auto is_unmodified = values == Splat(0);
      if (format.is_boolean) {
        is_unmodified = hn::Not(is_unmodified);
        values = hn::IfThenZeroElse(is_unmodified, Splat(format.masked_score));
      }
      values = KeepFirstLanes(values, count - i, Splat(-INFINITY));
      const auto is_hidden = values <= Splat(kMaxHidingValue);
      largest_hiding = hn::Max(largest_hiding, hn::IfThenElse(is_hidden, values, Splat(-INFINITY)));
      hidden |= GetLaneBits(is_hidden) << i;
      unmodified |= GetLaneBits(is_unmodified) << i;
    }
    *bits++ = {.visible = ~hidden & (~uint64_t{0} >> (MaskBits::kKeyCount - count)), .modified = ~unmodified};
  }
  return GetMaxLane(largest_hiding);
}

// The maximum starts finite, so that a score of -inf has weight 0 and not NaN.
HWY_INLINE void ResetSoftmax(QueryTile& tile, int64_t total_count) {
  tile.maxima.fill(-FLT_MAX);
  tile.sums.fill(0);
  std::fill_n(tile.totals, total_count, 0.0f);
}

HWY_INLINE float GetOutputFactor(const AttentionParameters& parameters, float sum) { return sum == 0 ? parameters.empty_row_factor : 1 / sum; }
