// Kernels that work along one row: normalizations, softmax, rotary embedding and gated activations.

// Of the distances from `centre`, or of their squares.
template <bool kSquared>
float SumDeviations(const float* from, int64_t count, float center) {
  return static_cast<float>(SumTerms(count, [&](int64_t i, int64_t lane_count, Floats sums) TENON_INLINE_LAMBDA {
    const Floats distances = KeepFirstLanes(Load(from + i) - Splat(center), lane_count, Splat(0));
    return kSquared ? hn::MulAdd(distances, distances, sums) : distances + sums;
  }));
}

// The squares may overflow where the result does not.
float ComputeRootMeanSquare(const float* from, int64_t count, float center, float divisor, float epsilon) {
  if (const float squares = SumDeviations<true>(from, count, center); squares < INFINITY) {
    return std::sqrt(squares / divisor + epsilon);
  }
  double squares = 0;
  for (int64_t i = 0; i < count; ++i) squares += std::pow(static_cast<double>(from[i]) - center, 2);
  return static_cast<float>(std::sqrt(squares / divisor));
}

void Normalize(const Normalization& normalization, const float* from, int64_t count, float* to) {
  const auto [kind, epsilon, scale, bias] = normalization;
  const auto size = static_cast<float>(count);
  const float mean = kind == Normalization::kLayer ? SumDeviations<false>(from, count, 0) / size : 0;
  const float spread = kind == Normalization::kEuclidean ? std::max(ComputeRootMeanSquare(from, count, 0, 1, 0), epsilon)
                                                         : ComputeRootMeanSquare(from, count, mean, size, epsilon);
  // The reciprocal of the largest spreads would be flushed to zero.
  const float shrink = spread > 0x1p100f ? 0x1p-32f : 1;
  const Floats factor = Splat(1 / (spread * shrink));
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats unit = hn::MulSub(Load(from + i), Splat(shrink), Splat(mean * shrink)) * factor;
    Store(hn::MulAdd(unit, scale ? Load(scale + i) : Splat(1), LoadOrZero(bias, i)), count - i, to + i);
  }
}

// NaN may be ignored.
HWY_INLINE float FindMaximum(const float* from, int64_t count) {
  Floats largest = Splat(-INFINITY);
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    const Floats lower = hn::Max(Load(from + i), Load(from + i + kLanes)), upper = hn::Max(Load(from + i + 2 * kLanes), Load(from + i + 3 * kLanes));
    largest = hn::Max(largest, hn::Max(lower, upper));
  }
  for (; i < count; i += kLanes) largest = hn::Max(largest, KeepFirstLanes(Load(from + i), count - i, Splat(-INFINITY)));
  return GetMaxLane(largest);
}

void Softmax(const float* from, int64_t count, float scale, float* to) {
  // Otherwise the scale is applied after the maximum is subtracted, which rounds less.
  if (!(scale > 0)) {
    for (int64_t i = 0; i < count; i += kLanes) Store(Load(from + i) * Splat(scale), count - i, to + i);
    from = to;
    scale = 1;
  }
  const Floats pivot = Splat(FindMaximum(from, count));
  const double sum = SumTerms(count, [&](int64_t i, int64_t lane_count, Floats sums) TENON_INLINE_LAMBDA {
    const Floats powers = KeepFirstLanes(ComputeBoundedExp((Load(from + i) - pivot) * Splat(scale)), lane_count, Splat(0));
    Store(powers, lane_count, to + i);
    return sums + powers;
  });
  const Floats factor = Splat(1 / static_cast<float>(sum));
  int64_t i = 0;
#pragma GCC unroll 4
  for (; i + kLanes <= count; i += kLanes) Store(Load(to + i) * factor, kLanes, to + i);
  if (i < count) Store(Load(to + i) * factor, count - i, to + i);
}

// Takes a row for each lane at a time, so that every lane is busy.
template <class T>
void SoftmaxAcrossLanes(const ShortSoftmax& softmax, const T* from, int64_t rows, T* to) {
  const int64_t classes = softmax.classes;
  float by_class[ShortSoftmax::kMaxClasses][kLanes] = {};
  for (; rows > 0; rows -= kLanes) {
    const int64_t lanes = std::min(rows, kLanes);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      for (int64_t i = 0; i < classes; ++i) by_class[i][lane] = *from++;
    }
    Floats largest = Splat(-INFINITY), sum = Splat(0);
    for (int64_t i = 0; i < classes; ++i) largest = hn::Max(largest, Load(by_class[i]));
    for (int64_t i = 0; i < classes; ++i) {
      const Floats powers = ComputeBoundedExp((Load(by_class[i]) - largest) * Splat(softmax.beta));
      sum = sum + powers;
      Store(powers, kLanes, by_class[i]);
    }
    const Floats factor = Splat(softmax.unit) / sum;
    for (int64_t i = 0; i < classes; ++i) {
      Floats probabilities = hn::MulAdd(Load(by_class[i]), factor, Splat(softmax.zero_point));
      if constexpr (std::is_integral_v<T>) probabilities = hn::Round(hn::Min(probabilities, Splat(std::numeric_limits<T>::max())));
      Store(probabilities, kLanes, by_class[i]);
    }
    for (int64_t lane = 0; lane < lanes; ++lane) {
      for (int64_t i = 0; i < classes; ++i) *to++ = static_cast<T>(by_class[i][lane]);
    }
  }
}

void ComputeShortSoftmax(const ShortSoftmax& softmax, Element element, const void* from, int64_t rows, void* to) {
  const auto compute = [&]<class T>(T) { SoftmaxAcrossLanes(softmax, static_cast<const T*>(from), rows, static_cast<T*>(to)); };
  element == Element::kFloat ? compute(float()) : element == Element::kInt8 ? compute(int8_t()) : compute(uint8_t());
}

void Rotate(const Rotation& rotation, const float* from, const float* cosines, const float* sines, float* to) {
  const auto [pair_count, is_interleaved, has_angle_per_channel] = rotation;
  if (is_interleaved) {
    const auto pair_indices = hn::IndicesFromVec(kFloats, hn::ShiftRight<1>(hn::Iota(kInts, 0)));
    for (int64_t i = 0; i < 2 * pair_count; i += kLanes) {
      const auto load_angles = [&](const float* table) TENON_INLINE_LAMBDA {
        return has_angle_per_channel ? Load(table + i) : hn::TableLookupLanes(Load(table + i / 2), pair_indices);
      };
      const Floats values = Load(from + i), partners = hn::Reverse2(kFloats, values);
      Store(hn::MulAdd(hn::OddEven(partners, hn::Neg(partners)), load_angles(sines), values * load_angles(cosines)), 2 * pair_count - i, to + i);
    }
    return;
  }
  const int64_t upper = has_angle_per_channel ? pair_count : 0;
  for (int64_t i = 0; i < pair_count; i += kLanes) {
    const Floats a = Load(from + i), b = Load(from + pair_count + i);
    const Floats turned_a = hn::NegMulAdd(b, Load(sines + i), a * Load(cosines + i));
    const Floats turned_b = hn::MulAdd(a, Load(sines + upper + i), b * Load(cosines + upper + i));
    Store(turned_a, pair_count - i, to + i);
    Store(turned_b, pair_count - i, to + pair_count + i);
  }
}

// erfc is formula 7.1.26 of Abramowitz and Stegun, whose absolute error is 1.5e-7.
HWY_INLINE Floats GeluByErf(Floats x) {
  const Floats t = Splat(1) / hn::MulAdd(hn::Abs(x), Splat(0.3275911f * 0.70710678f), Splat(1));
  Floats series = Splat(1.061405429f / 2);
  for (const float coefficient : {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f}) series = hn::MulAdd(series, t, Splat(coefficient / 2));
  const Floats tail = series * t * ComputeBoundedExp(x * x * Splat(-0.5f));
  return x * hn::IfThenElse(x < Splat(0), tail, Splat(1) - tail);
}

void Gate(GateActivation activation, const float* gates, const float* factors, int64_t count, float* to) {
  const auto with = [=](auto activate) {
    for (int64_t i = 0; i < count; i += kLanes) {
      const Floats activated = activate(Load(gates + i));
      Store(factors ? activated * Load(factors + i) : activated, count - i, to + i);
    }
  };
  switch (activation) {
    case GateActivation::kSilu: return with([](Floats x) { return x * Logistic(x); });
    case GateActivation::kGelu: return with([](Floats x) { return GeluByErf(x); });
    case GateActivation::kGeluByTanh: return with([](Floats x) { return GeluByTanh(x); });
    case GateActivation::kRelu: return with([](Floats x) { return MaxKeepingNan(x, Splat(0)); });
  }
}

HWY_INLINE float Dot(const float* a, const float* b, int64_t count) {
  return static_cast<float>(SumTerms(count, [&](int64_t i, int64_t lane_count, Floats sums) TENON_INLINE_LAMBDA {
    if (lane_count >= kLanes) return hn::MulAdd(Load(a + i), Load(b + i), sums);
    return sums + KeepFirstLanes(Load(a + i) * Load(b + i), lane_count, Splat(0));
  }));
}

void ComputeDotProducts(const float* row, const float* others, int64_t depth, int64_t count, float* to) {
  for (int64_t other = 0; other < count; ++other) to[other] = Dot(row, others + other * depth, depth);
}
