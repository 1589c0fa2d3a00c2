// Functions of one float. XNNPACK's have no vector code for some of these, and go wrong on extreme values in others.

// e^x, to a few units in the last place. It is 2^n * e^r, where |r| <= ln(2) / 2. `x` is at most 88.
HWY_INLINE Floats ComputeBoundedExp(Floats x) {
  // Adding this rounds to an integer, and leaves that in the low bits with the exponent's bias.
  const Floats magic = Splat(0x1.8p23f + 127);
  const Floats shifted = hn::MulAdd(x, Splat(1.44269504f), magic), n = shifted - magic;
  const Floats r = hn::NegMulAdd(n, Splat(-2.12194440e-4f), hn::NegMulAdd(n, Splat(0.693359375f), x));
  Floats series = Splat(1.0f / 720);
  for (const float coefficient : {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) {
    series = hn::MulAdd(series, r, Splat(coefficient));
  }
  const Floats power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, shifted)));
  return hn::IfThenZeroElse(x < Splat(-87), series * power);
}

// Near the largest float, 2^n alone would overflow.
HWY_INLINE Floats Exp(Floats x) {
  const auto is_large = x > Splat(87);
  const Floats power = ComputeBoundedExp(hn::IfThenElse(is_large, hn::Min(x, Splat(100)) - Splat(16), x));
  return hn::IfThenElse(is_large, power * Splat(8886110.52f), power);
}

// hn::Log is valid only for positive finite inputs. For any other but 0, the square root gives the same NaN or
// infinity.
HWY_INLINE Floats Log(Floats x) {
  const auto is_in_domain = hn::And(x > Splat(0), hn::IsFinite(x));
  if (hn::AllTrue(kFloats, is_in_domain)) return hn::Log(kFloats, x);
  return hn::IfThenElse(is_in_domain, hn::Log(kFloats, x), hn::IfThenElse(x == Splat(0), Splat(-INFINITY), hn::Sqrt(x)));
}

HWY_INLINE Floats Logistic(Floats x) {
  const Floats power = ComputeBoundedExp(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(x < Splat(0), power, Splat(1)) / (power + Splat(1));
}

HWY_INLINE Floats GeluByTanh(Floats x) {
  constexpr float kLinear = 1.59576912f;  // 2 * sqrt(2 / pi)
  return x * Logistic(x * hn::MulAdd(x * x, Splat(0.044715f * kLinear), Splat(kLinear)));
}

// Highway's range reduction is accurate only for magnitudes below 39000.
template <bool kSine>
HWY_INLINE Floats ComputeSinOrCos(Floats x) {
  if (hn::AllTrue(kFloats, hn::Abs(x) < Splat(39000))) return kSine ? hn::Sin(kFloats, x) : hn::Cos(kFloats, x);
  float lanes[kLanes];
  Store(x, kLanes, lanes);
  for (float& lane : lanes) lane = kSine ? std::sin(lane) : std::cos(lane);
  return Load(lanes);
}

HWY_INLINE Floats ApplyPrelu(Floats x, Floats slope) { return hn::IfThenElse(x < Splat(0), x * slope, x); }

template <class Function>
HWY_NOINLINE void ApplyUnary(const float* from, int64_t count, float* to, Function function) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) Store(function(Load(from + i)), kLanes, to + i);
  if (i < count) Store(function(KeepFirstLanes(Load(from + i), count - i, Splat(1))), count - i, to + i);
}

void ComputeUnary(const UnaryOp& parameters, const float* from, int64_t count, float* to) {
  const auto with = [&](auto function) { ApplyUnary(from, count, to, function); };
  switch (parameters.kind) {
    case UnaryOp::kClamp: return with([parameters](Floats x) { return Clamp(x, Splat(parameters.min), Splat(parameters.max)); });
    case UnaryOp::kCosine: return with([](Floats x) { return ComputeSinOrCos<false>(x); });
    case UnaryOp::kExp: return with([](Floats x) { return Exp(x); });
    case UnaryOp::kGeluByTanh: return with([](Floats x) { return GeluByTanh(x); });
    case UnaryOp::kLeakyRelu: return with([parameters](Floats x) { return ApplyPrelu(x, Splat(parameters.slope)); });
    case UnaryOp::kLog: return with([](Floats x) { return Log(x); });
    case UnaryOp::kLogistic: return with([](Floats x) { return Logistic(x); });
    case UnaryOp::kAbs: return with([](Floats x) { return hn::Abs(x); });
    case UnaryOp::kNeg: return with([](Floats x) { return hn::Neg(x); });
    case UnaryOp::kRsqrt: return with([](Floats x) { return Splat(1) / hn::Sqrt(x); });
    case UnaryOp::kSqrt: return with([](Floats x) { return hn::Sqrt(x); });
    case UnaryOp::kSine: return with([](Floats x) { return ComputeSinOrCos<true>(x); });
    case UnaryOp::kSquare: return with([](Floats x) { return x * x; });
  }
}
