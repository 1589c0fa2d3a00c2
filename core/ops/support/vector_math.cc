#include "core/ops/support/vector_math.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

// Highway includes this file once for each instruction set. Only its headers are used: its library, which would choose
// among them, calibrates a timer whenever it is loaded, and that adds 5 ms to the start of every process.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3 | HWY_AVX3_DL)
#define HWY_IS_DEBUG_BUILD 0
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/ops/support/vector_math.cc"
#include <hwy/foreach_target.h>
// These must follow it.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::vector_math::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Lanes = hn::ScalableTag<float>;
using Vector = hn::Vec<Lanes>;
using Buffer = std::array<float, hn::MaxLanes(Lanes())>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vector Splat(float value) { return hn::Set(Lanes(), value); }
HWY_INLINE Vector KeepNans(Vector x, Vector y) { return hn::IfThenElse(hn::IsNaN(x), x, y); }

HWY_INLINE Vector Ceil(Vector x) { return hn::Ceil(x); }
HWY_INLINE Vector Floor(Vector x) { return hn::Floor(x); }
HWY_INLINE Vector Round(Vector x) { return hn::Round(x); }
HWY_INLINE Vector Sqrt(Vector x) { return hn::Sqrt(x); }
HWY_INLINE Vector ReciprocalSqrt(Vector x) { return hn::Div(Splat(1), hn::Sqrt(x)); }

// Each Highway function is valid only over a documented range. These wrappers handle other arguments.

HWY_INLINE Vector Exp(Vector x) { return KeepNans(x, hn::Exp(Lanes(), hn::Clamp(x, Splat(-105), Splat(100)))); }
HWY_INLINE Vector Tanh(Vector x) { return KeepNans(x, hn::Tanh(Lanes(), x)); }

HWY_INLINE Vector Log(Vector x) {
  const Vector positive_result = hn::IfThenElse(hn::IsFinite(x), hn::Log(Lanes(), x), x);
  const Vector non_positive_result = hn::IfThenElse(hn::Eq(x, Splat(0)), Splat(-kInfinity), hn::NaN(Lanes()));
  return hn::IfThenElse(hn::Gt(x, Splat(0)), positive_result, non_positive_result);
}

HWY_INLINE Vector FixLargeAngles(Vector x, Vector y, float (*exact)(float)) {
  constexpr float kMaxAngle = 39000;
  if (hn::AllTrue(Lanes(), hn::Lt(hn::Abs(x), Splat(kMaxAngle)))) return y;
  Buffer angles;
  Buffer results;
  hn::StoreU(x, Lanes(), angles.data());
  hn::StoreU(y, Lanes(), results.data());
  for (size_t i = 0; i < hn::Lanes(Lanes()); ++i) {
    if (!(std::abs(angles[i]) < kMaxAngle)) results[i] = exact(angles[i]);
  }
  return hn::LoadU(Lanes(), results.data());
}

HWY_INLINE Vector Sin(Vector x) { return FixLargeAngles(x, hn::Sin(Lanes(), x), sinf); }
HWY_INLINE Vector Cos(Vector x) { return FixLargeAngles(x, hn::Cos(Lanes(), x), cosf); }

HWY_INLINE Vector Logistic(Vector x) { return hn::Div(Splat(1), hn::Add(Splat(1), Exp(hn::Neg(x)))); }

HWY_INLINE Vector Elu(Vector x) {
  return hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Expm1(Lanes(), hn::Clamp(x, Splat(-32), Splat(0))), x);
}

// The normal distribution's tail beyond a = |x| is exp(-a*a/2) * t * P(t), where t = 1/(1 + 5a/16). P is a minimax fit,
// with a relative error of 1e-7 wherever the tail is not 0 as a float.
HWY_INLINE Vector Gelu(Vector x) {
  constexpr std::array kFit = {-0.00687066698F, 0.0675437972F, -0.199631259F, 0.209897101F, -0.0499095693F,
                               0.12350069F,     0.105382845F,  0.125454009F,  0.124633089F};
  const Vector t = hn::Div(Splat(1), hn::MulAdd(hn::Abs(x), Splat(5.0F / 16), Splat(1)));
  Vector fit = Splat(kFit[0]);
  for (size_t i = 1; i < kFit.size(); ++i) fit = hn::MulAdd(fit, t, Splat(kFit[i]));
  const Vector tail = hn::Mul(Exp(hn::Mul(hn::Mul(x, x), Splat(-0.5F))), hn::Mul(t, fit));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, Splat(0)), tail, hn::Sub(Splat(1), tail)));
}

// (1 + tanh(u)) / 2 is logistic(2u), which does not cancel for negative u.
HWY_INLINE Vector GeluByTanh(Vector x) {
  constexpr float kTwiceRootOfTwoOverPi = 1.59576912F;
  const Vector cubic = hn::Mul(x, hn::MulAdd(hn::Mul(x, x), Splat(0.044715F), Splat(1)));
  return hn::Mul(x, Logistic(hn::Mul(cubic, Splat(kTwiceRootOfTwoOverPi))));
}

template <Vector (*kFunction)(Vector)>
void Apply(std::span<const float> x, std::span<float> y) {
  const size_t lanes = hn::Lanes(Lanes());
  if (x.size() < lanes) {
    Buffer padded = {};
    std::copy(x.begin(), x.end(), padded.begin());
    hn::StoreU(kFunction(hn::LoadU(Lanes(), padded.data())), Lanes(), padded.data());
    std::copy_n(padded.begin(), x.size(), y.begin());
    return;
  }
  // The last vector may overlap the one before, so it is read before that is written.
  const size_t last = x.size() - lanes;
  const Vector last_vector = hn::LoadU(Lanes(), &x[last]);
  for (size_t i = 0; i < last; i += lanes) hn::StoreU(kFunction(hn::LoadU(Lanes(), &x[i])), Lanes(), &y[i]);
  hn::StoreU(kFunction(last_vector), Lanes(), &y[last]);
}

}  // namespace tenon::vector_math::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#define TENON_BASELINE(function) HWY_STATIC_DISPATCH(Apply)<HWY_STATIC_DISPATCH(function)>
#if HWY_TARGETS & HWY_AVX2
#define TENON_FASTEST(function) \
  (__builtin_cpu_supports("x86-64-v3") ? N_AVX2::Apply<N_AVX2::function> : TENON_BASELINE(function))
#else
#define TENON_FASTEST TENON_BASELINE
#endif

namespace tenon::vector_math {

void Ceil(std::span<const float> x, std::span<float> y) { TENON_FASTEST(Ceil)(x, y); }
void Floor(std::span<const float> x, std::span<float> y) { TENON_FASTEST(Floor)(x, y); }
void Round(std::span<const float> x, std::span<float> y) { TENON_FASTEST(Round)(x, y); }
void Sqrt(std::span<const float> x, std::span<float> y) { TENON_FASTEST(Sqrt)(x, y); }
void ReciprocalSqrt(std::span<const float> x, std::span<float> y) { TENON_FASTEST(ReciprocalSqrt)(x, y); }
void Exp(std::span<const float> x, std::span<float> y) { TENON_FASTEST(Exp)(x, y); }
void Log(std::span<const float> x, std::span<float> y) { TENON_FASTEST(Log)(x, y); }
void Sin(std::span<const float> x, std::span<float> y) { TENON_FASTEST(Sin)(x, y); }
void Cos(std::span<const float> x, std::span<float> y) { TENON_FASTEST(Cos)(x, y); }
void Tanh(std::span<const float> x, std::span<float> y) { TENON_FASTEST(Tanh)(x, y); }
void Logistic(std::span<const float> x, std::span<float> y) { TENON_FASTEST(Logistic)(x, y); }
void Elu(std::span<const float> x, std::span<float> y) { TENON_FASTEST(Elu)(x, y); }
void Gelu(std::span<const float> x, std::span<float> y) { TENON_FASTEST(Gelu)(x, y); }
void GeluByTanh(std::span<const float> x, std::span<float> y) { TENON_FASTEST(GeluByTanh)(x, y); }

}  // namespace tenon::vector_math
#endif
