// Mathematical functions of one input.
#include <cmath>
#include <complex>

#include "core/ops/elementwise/unary_op.h"
#include "core/ops/support/scalar_math.h"
#include "core/ops/support/type_list.h"
#include "core/ops/support/vector_math.h"

namespace tenon::ops {
namespace {

using Signed = TypeList<float, double, int8_t, int16_t, int32_t, int64_t>;

struct Abs {
  template <class T>
  T operator()(T x) const {
    if constexpr (std::floating_point<T>) return std::abs(x);
    return x < 0 ? scalar::Negate()(x) : x;
  }
};

struct Square {
  template <class T>
  T operator()(T x) const {
    return scalar::Multiply()(x, x);
  }
};

struct Sign {
  template <class T>
  T operator()(T x) const {
    return scalar::IsNan(x) ? x : static_cast<T>(int{x > 0} - int{x < 0});
  }
};

Dim TrackAbs(const Dim& x) { return Max(x, -x); }
Dim TrackNegate(const Dim& x) { return -x; }
Dim TrackSquare(const Dim& x) { return x * x; }
Dim TrackSign(const Dim& x) { return Max(Min(x, 1), -1); }

template <class Function>
Status EvaluateSigned(KernelContext& op) {
  return Signed::Dispatch(op.input(0).type, [&]<class T>() { return MapElements<T>(op, Function()); });
}

// Quantized types have no NaN, and rounding may make a 0 slightly negative, so negative inputs are clamped to 0.
template <vector_math::Function kFunction>
Status EvaluateNonNegative(KernelContext& op) {
  if (!kQuantized.Contains(op.graph().tensors[op.node().inputs[0]])) return EvaluateUnarySimd<kFunction>(op);
  TENON_TRY(MapElements<float>(op, [](float x) { return std::max(x, 0.0F); }));
  kFunction(op.output().As<float>(), op.output().As<float>());
  return {};
}

Status EvaluateLogicalNot(KernelContext& op) {
  return MapElements<Boolean>(op, [](Boolean x) { return static_cast<Boolean>(x == Boolean::kFalse); });
}

Status InferComplexPart(ShapeContext& op) {
  const DataType part = op.input_tensor(0).type == DataType::kComplex64 ? DataType::kFloat32 : DataType::kFloat64;
  if (op.output_tensor(0).type != part)
    return MakeInvalidModelError("the output is {}, but must be {} for a {} input", NameOf(op.output_tensor(0).type),
                                 NameOf(part), NameOf(op.input_tensor(0).type));
  return InferSameShape(op);
}

struct RealPart {
  auto operator()(auto z) const { return z.real(); }
};

struct ImaginaryPart {
  auto operator()(auto z) const { return z.imag(); }
};

struct Magnitude {
  double operator()(std::complex<double> z) const { return std::abs(z); }
  // The squares cannot overflow a double, so std::abs's slow overflow handling is unnecessary.
  float operator()(const std::complex<float>& z) const {
    const double x = z.real();
    const double y = z.imag();
    const bool is_infinite = std::isinf(z.real()) || std::isinf(z.imag());  // Even if the other part is NaN.
    return is_infinite ? INFINITY : static_cast<float>(std::sqrt(x * x + y * y));
  }
};

template <class Function>
OpDef MakeComplexPartOp(const char* name) {
  using Complex = TypeList<std::complex<float>, std::complex<double>>;
  return {.name = name,
          .types = Complex::kUnquantized,
          .inputs = {Data("input")},
          .outputs = {Typed("output", kF32 | kF64)},
          .infer = InferComplexPart,
          .evaluate = [](KernelContext& op) {
            return Complex::Dispatch(op.input(0).type, [&]<class T>() { return MapElements<T>(op, Function()); });
          }};
}

}  // namespace

void DefineUnary(OpTable& table) {
  table.Add(MakeUnaryOp("ABS", EvaluateSigned<Abs>, Signed::kConverted, InferUnary<TrackAbs>));
  table.Add(MakeUnaryOp("NEG", EvaluateSigned<scalar::Negate>, Signed::kConverted, InferUnary<TrackNegate>));
  table.Add(MakeUnaryOp("SIGN", EvaluateSigned<Sign>, Signed::kConverted, InferUnary<TrackSign>));
  table.Add(MakeUnaryOp("SQUARE", EvaluateSigned<Square>, Signed::kConverted, InferUnary<TrackSquare>));
  table.Add(MakeUnaryOp("CEIL", EvaluateUnarySimd<vector_math::Ceil>));
  table.Add(MakeUnaryOp("FLOOR", EvaluateUnarySimd<vector_math::Floor>));
  table.Add(MakeUnaryOp("ROUND", EvaluateUnarySimd<vector_math::Round>));
  table.Add(MakeUnaryOp("COS", EvaluateUnarySimd<vector_math::Cos>));
  table.Add(MakeUnaryOp("SIN", EvaluateUnarySimd<vector_math::Sin>));
  table.Add(MakeUnaryOp("EXP", EvaluateUnarySimd<vector_math::Exp>));
  table.Add(MakeUnaryOp("LOG", EvaluateNonNegative<vector_math::Log>));
  table.Add(MakeUnaryOp("SQRT", EvaluateNonNegative<vector_math::Sqrt>));
  table.Add(MakeUnaryOp("RSQRT", EvaluateNonNegative<vector_math::ReciprocalSqrt>));
  table.Add(MakeUnaryOp("LOGICAL_NOT", EvaluateLogicalNot, kBool));
  table.Add(MakeComplexPartOp<RealPart>("REAL"));
  table.Add(MakeComplexPartOp<ImaginaryPart>("IMAG"));
  table.Add(MakeComplexPartOp<Magnitude>("COMPLEX_ABS"));
}

}  // namespace tenon::ops
