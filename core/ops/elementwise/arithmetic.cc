// ADD, SUB, MUL, MAXIMUM, MINIMUM and the other binary operators that are defined for all inputs.
#include <algorithm>
#include <cmath>

#include "core/ops/elementwise/binary_op.h"
#include "core/ops/support/scalar_math.h"

namespace tenon::ops {
namespace {

struct SquaredDifference {
  template <class T>
  T operator()(T a, T b) const {
    const T difference = scalar::Subtract()(a, b);
    return scalar::Multiply()(difference, difference);
  }
};

struct Prelu {
  float operator()(float x, float alpha) const { return x * (x >= 0 ? 1 : alpha); }
};

struct Atan2 {
  auto operator()(auto y, auto x) const { return std::atan2(y, x); }
};

Dim TrackSubtract(const Dim& a, const Dim& b) { return a - b; }

Status InferAddN(ShapeContext& op) {
  Shape shape = op.shape(0);
  for (int i = 1; i < op.input_count(); ++i) {
    TENON_ASSIGN(shape, op.RequireShape(i, shape, "as in input 0"));
  }
  op.SetOutput(0, shape);
  return {};
}

template <class T>
void AddRanges(const KernelContext& op, int64_t begin, int64_t end) {
  constexpr int64_t kCachedElements = 2048;
  T* const sum = op.output().As<T>().data();
  for (int64_t first = begin; first < end; first += kCachedElements) {
    const int64_t last = std::min(end, first + kCachedElements);
    std::fill(sum + first, sum + last, T{0});
    for (int input = 0; input < op.input_count(); ++input) {
      const auto* term = reinterpret_cast<const T*>(op.input(input).data);
      std::transform(sum + first, sum + last, term + first, sum + first, scalar::Add());
    }
  }
}

Status EvaluateAddN(KernelContext& op) {
  return WideNumbers::Dispatch(op.output().type, [&]<class T>() {
    op.threads().ForRanges(op.output().count(), op.input_count(),
                           [&](int64_t begin, int64_t end) { AddRanges<T>(op, begin, end); });
    return Status();
  });
}

}  // namespace

void DefineArithmetic(OpTable& table) {
  using OrderedTypes = AllNumbers::With<Boolean>;
  using MultiplyTypes = OrderedTypes::With<std::complex<float>>;
  using Atan2Types = TypeList<float, double>;
  for (const char* name : {"ADD", "STABLEHLO_ADD"}) {
    table.Add(MakeBinaryOp(name, EvaluateBinary<scalar::Add, OrderedTypes>, OrderedTypes::kConverted, TrackAdd));
  }
  for (const char* name : {"MUL", "STABLEHLO_MULTIPLY"}) {
    table.Add(
        MakeBinaryOp(name, EvaluateBinary<scalar::Multiply, MultiplyTypes>, MultiplyTypes::kConverted, TrackMultiply));
  }
  for (const char* name : {"MAXIMUM", "STABLEHLO_MAXIMUM"}) {
    table.Add(MakeBinaryOp(name, EvaluateBinary<scalar::Maximum, OrderedTypes>, OrderedTypes::kConverted, Max,
                           OperandConversion::kOrderPreserving));
  }
  for (const char* name : {"MINIMUM", "STABLEHLO_MINIMUM"}) {
    table.Add(MakeBinaryOp(name, EvaluateBinary<scalar::Minimum, OrderedTypes>, OrderedTypes::kConverted, Min,
                           OperandConversion::kOrderPreserving));
  }
  table.Add(
      MakeBinaryOp("SUB", EvaluateBinary<scalar::Subtract, CommonNumbers>, CommonNumbers::kConverted, TrackSubtract));
  table.Add(
      MakeBinaryOp("SQUARED_DIFFERENCE", EvaluateBinary<SquaredDifference, WideNumbers>, WideNumbers::kConverted));
  table.Add(MakeBinaryOp("PRELU", EvaluateBinary<Prelu, Floats>, Floats::kConverted));
  table.Add(MakeBinaryOp("ATAN2", EvaluateBinary<Atan2, Atan2Types, 32>, Atan2Types::kConverted));
  table.Add({.name = "ADD_N",
             .types = WideNumbers::kConverted,
             .inputs = {Data("terms").Repeated()},
             .outputs = {Data("sum")},
             .infer = InferAddN,
             .evaluate = EvaluateAddN});
}

}  // namespace tenon::ops
